#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

// Where a daemon is. With nothing set, it is searched for in the usual places.
struct Endpoint {
  std::string socket;
  // HOST:PORT, with the paths of the PEM files for mutual TLS.
  std::string address;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  // For `profd ... & profctl ...`, where the daemon has yet to listen.
  Duration wait_for_start = std::chrono::milliseconds(500);
};

// A connection to the daemon. A call may take as long as its work needs, but fails once the daemon
// has left a health check unanswered for `timeout`. Every error is fit to show.
class Client {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Connect(
      const Endpoint& daemon, Duration timeout = std::chrono::seconds(8));

  virtual ~Client() = default;

  // Gets a sentence for the user, and how long the daemon will now watch.
  using NoticeHandler = std::function<void(const std::string& notice, Duration wait)>;

  // The whole profile, with every index checked.
  virtual absl::StatusOr<v1::Profile> Fetch(const v1::FetchRequest& request,
                                            const NoticeHandler& on_notice) = 0;
  // Passes on each profile, checked alike, until a stop is requested or the daemon ends the call.
  virtual absl::Status Watch(const v1::WatchRequest& request, const std::stop_token& stop,
                             const std::function<void(v1::Profile)>& on_profile) = 0;
  virtual absl::StatusOr<v1::GetStatusResponse> GetStatus() = 0;
  virtual absl::StatusOr<v1::GetStacksResponse> GetStacks(const v1::GetStacksRequest& request) = 0;
  virtual absl::StatusOr<v1::AttachResponse> Attach(int32_t pid, bool no_children) = 0;
  virtual absl::Status Detach(int32_t pid) = 0;
  virtual absl::StatusOr<v1::ClearResponse> Clear() = 0;
  virtual absl::StatusOr<v1::SetResponse> Set(const v1::SetRequest& request) = 0;
};

}  // namespace profd
