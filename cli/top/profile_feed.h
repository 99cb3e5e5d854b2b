#pragma once

#include <mutex>
#include <optional>
#include <thread>

#include "base/io/scoped_fd.h"
#include "cli/client/client.h"

namespace profd {

// Runs a Watch call on a thread of its own, so that keys and signals never wait for the daemon. It
// keeps only the newest profile. Destroying it cancels the call.
class ProfileFeed {
 public:
  ProfileFeed(Client& client, const v1::WatchRequest& request);

  // Readable when Take has something.
  int fd() const { return ready_.get(); }

  // A profile that has not been taken, if there is one. Once the call has ended, the reason.
  absl::StatusOr<std::optional<v1::Profile>> Take();

 private:
  ScopedFd ready_;
  std::mutex mutex_;
  std::optional<v1::Profile> newest_;
  absl::Status end_;
  std::jthread thread_;
};

}  // namespace profd
