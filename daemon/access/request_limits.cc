#include "daemon/access/request_limits.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"

namespace profd {
namespace {

// Each is compared with every target on the ingest thread, or with every context of a profile.
constexpr int kMostValues = 1024;
constexpr Duration kLongestWait = std::chrono::days(7);
constexpr Duration kShortestInterval = std::chrono::milliseconds(100);

int ValuesIn(const v1::FetchRequest& request) {
  const v1::Filter& filter = request.filter();
  const v1::Selection& targets = request.targets();
  return filter.pids_size() + filter.threads_size() + filter.tasks_size() + filter.vm_tags_size() +
         filter.user_tags_size() + filter.classes_size() + targets.services_size() +
         targets.units_size() + targets.containers_size() + targets.series_size();
}

}  // namespace

absl::Status CheckRequest(const v1::FetchRequest& request) {
  if (!v1::Kind_IsValid(request.kind()) || !v1::Allocations::View_IsValid(request.alloc())) {
    return absl::UnimplementedError("this daemon has no such kind of profile. Upgrade it");
  }
  if (ValuesIn(request) > kMostValues || request.ByteSizeLong() > kLargestRequestBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request is too large: the limit is ", FormatCount(kMostValues),
        " values in its filters, and ", FormatSize(kLargestRequestBytes), ". Fetch it in parts"));
  }
  if (request.duration_ns() > static_cast<uint64_t>(kLongestWait.count())) {
    return absl::InvalidArgumentError(
        "a fetch can wait for at most 7 days. For longer, start profd with --profile-dir");
  }
  return {};
}

Duration IntervalOf(const v1::WatchRequest& request) {
  return request.interval_ns() == 0 ? std::chrono::seconds(1)
                                    : FromNanos(request.interval_ns()).time_since_epoch();
}

absl::Status CheckRequest(const v1::WatchRequest& request) {
  const Duration interval = IntervalOf(request);
  if (request.fetch().has_duration_ns() || interval < kShortestInterval ||
      interval > kLongestWait) {
    return absl::InvalidArgumentError(
        "a watch needs an interval of at least 100 ms and at most 7 days, and a window other than "
        "a duration");
  }
  return CheckRequest(request.fetch());
}

}  // namespace profd
