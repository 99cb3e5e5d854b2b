#include "daemon/fetch_window.h"

#include <algorithm>
#include <thread>

namespace profd {
namespace {

constexpr auto kWaitStep = std::chrono::milliseconds(100);
constexpr auto kUsualWatch = std::chrono::seconds(5);

}  // namespace

TimeRange RequestedWindow(const v1::FetchRequest& request) {
  const v1::Filter& filter = request.filter();
  TimeRange window{FromNanos(filter.from_ns()),
                   filter.has_to_ns() ? FromNanos(filter.to_ns()) : MonoTime::max()};
  if (request.has_last_ns()) {
    const uint64_t now = ToNanos(Now());
    window.Intersect({FromNanos(now - std::min(now, request.last_ns())), FromNanos(now)});
  }
  if (IsAnchored(request)) {
    const uint64_t from = ToNanos(window.from);
    window.Intersect({.until = FromNanos(from + ToNanos(FromNanos(request.duration_ns())))});
  }
  return window;
}

bool IsAnchored(const v1::FetchRequest& request) {
  return request.has_duration_ns() && request.filter().has_from_ns();
}

Duration WatchTime(const v1::FetchRequest& request) {
  if (IsAnchored(request)) return std::max(RequestedWindow(request).until - Now(), Duration());
  return request.has_duration_ns() ? FromNanos(request.duration_ns()).time_since_epoch()
                                   : kUsualWatch;
}

absl::StatusOr<TimeRange> Watch(IngestThread& ingest, Duration duration,
                                const FetchObserver& observer) {
  const MonoTime start = ingest.Call([](Ingest& it) { return it.Sync(); });
  const MonoTime end = FromNanos(ToNanos(start) + duration.count());
  while (Now() < end && ingest.any_running()) {
    if (observer.cancelled()) return absl::CancelledError("the fetch was cancelled");
    if (observer.has_seen_enough()) return TimeRange{start, std::min(end, Now())};
    std::this_thread::sleep_until(std::min(end, Now() + kWaitStep));
  }
  return TimeRange{start, end};
}

}  // namespace profd
