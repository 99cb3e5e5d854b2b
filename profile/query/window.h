#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

// One instant on both clocks.
struct Clocks {
  MonoTime monotonic;
  absl::Time wall;

  static Clocks Read();
  // Of another machine, or of a saved profile.
  static Clocks Of(uint64_t monotonic_ns, int64_t wall_clock_offset_ns);
};

// A profile's window as it was typed.
//
// `from` and `to` are "14:30", "14:30:05.25", "2026-01-31 14:30:05", RFC 3339, epoch seconds as
// "@1767000000.5", or monotonic microseconds as "123us". A `from` with no date is today's, unless
// that is over an hour ahead: then it is yesterday's. A `to` with no date follows `from`, and
// without one it is the nearest such time.
struct TypedWindow {
  std::optional<std::string> duration, last, from, to;
};

// Replaces the request's window. An error names a value with `dashes` before it, and is
// OUT_OF_RANGE if the window ends before it starts, which other clocks may see otherwise.
absl::Status SetWindow(const TypedWindow& window, const Clocks& now, const std::string& dashes,
                       v1::FetchRequest& request);

}  // namespace profd
