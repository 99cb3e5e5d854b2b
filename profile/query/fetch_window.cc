#include "profile/query/fetch_window.h"

#include <algorithm>

namespace profd {
namespace {

constexpr auto kUsualWatch = std::chrono::seconds(5);

}  // namespace

TimeRange RequestedWindow(const v1::FetchRequest& request, MonoTime now) {
  const v1::Filter& filter = request.filter();
  TimeRange window{FromNanos(filter.from_ns()),
                   filter.has_to_ns() ? FromNanos(filter.to_ns()) : MonoTime::max()};
  if (request.has_last_ns()) {
    window.Intersect({FromNanos(ToNanos(now) - std::min(ToNanos(now), request.last_ns())), now});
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

Duration WatchTime(const v1::FetchRequest& request, MonoTime now) {
  if (IsAnchored(request)) return std::max(RequestedWindow(request, now).until - now, Duration());
  return request.has_duration_ns() ? FromNanos(request.duration_ns()).time_since_epoch()
                                   : kUsualWatch;
}

}  // namespace profd
