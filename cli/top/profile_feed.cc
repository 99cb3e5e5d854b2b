#include "cli/top/profile_feed.h"

#include <sys/eventfd.h>

#include <utility>

namespace profd {

ProfileFeed::ProfileFeed(Client& client, const v1::WatchRequest& request)
    : ready_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      thread_([this, &client, request](const std::stop_token& stop) {
        const absl::Status status = client.Watch(request, stop, [&](v1::Profile profile) {
          const std::scoped_lock lock(mutex_);
          newest_ = std::move(profile);
          eventfd_write(ready_.get(), 1);
        });
        const std::scoped_lock lock(mutex_);
        end_ = status.ok() ? absl::UnavailableError(
                                 "the daemon has ended. Start it again with "
                                 "`profd --pid PID`")
                           : status;
        eventfd_write(ready_.get(), 1);
      }) {}

absl::StatusOr<std::optional<v1::Profile>> ProfileFeed::Take() {
  const std::scoped_lock lock(mutex_);
  eventfd_t unused = 0;
  if (end_.ok()) eventfd_read(ready_.get(), &unused);
  if (!newest_) RETURN_IF_ERROR(end_);
  return std::exchange(newest_, std::nullopt);
}

}  // namespace profd
