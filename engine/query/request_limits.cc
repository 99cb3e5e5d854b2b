#include "engine/query/request_limits.h"

#include <absl/strings/str_cat.h>

#include "base/units.h"
#include "engine/options.h"
#include "profile/query/fetch_window.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

// Each is compared with every target on the ingest thread, or with every context of a profile.
constexpr int kMaxValues = 1024;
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

absl::Status CheckRequest(const v1::FetchRequest& request, MonoTime now) {
  RETURN_IF_ERROR(CheckFitsKind(request));
  if (ValuesIn(request) > kMaxValues || request.ByteSizeLong() > kLargestRequestBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request is too large: the limit is ", FormatCount(kMaxValues),
        " values in its filters, and ", FormatSize(kLargestRequestBytes), ". Fetch it in parts"));
  }
  if (WatchTime(request, now) > kLongestWait) {
    return absl::InvalidArgumentError(
        "a fetch can wait for at most 7 days. For longer, start profd with --profile-dir");
  }
  return {};
}

Duration IntervalOf(const v1::WatchRequest& request) {
  return request.interval_ns() == 0 ? std::chrono::seconds(1)
                                    : FromNanos(request.interval_ns()).time_since_epoch();
}

absl::Status CheckRequest(const v1::WatchRequest& request, MonoTime now) {
  const Duration interval = IntervalOf(request);
  if (request.fetch().has_duration_ns()) {
    return absl::InvalidArgumentError("a watch takes no fetch.duration_ns. Use last_ns");
  }
  if (interval < kShortestInterval || interval > kLongestWait) {
    return absl::InvalidArgumentError(
        "a watch needs an interval of at least 100 ms and at most 7 days");
  }
  return CheckRequest(request.fetch(), now);
}

}  // namespace profd
