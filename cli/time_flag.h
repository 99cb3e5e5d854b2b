#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "base/clock.h"
#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// One instant on both clocks.
struct Clocks {
  MonoTime monotonic;
  absl::Time wall;
  absl::TimeZone zone;

  static Clocks Read();
  // Of another machine, in this one's time zone.
  static Clocks Of(uint64_t monotonic_ns, int64_t wall_clock_offset_ns);
};

// The value of --from or --to: "14:30", "14:30:05.25", "2026-01-31 14:30:05", RFC 3339, or
// monotonic microseconds as "123us". A time with no date is today's, unless that is over an hour
// ahead: then it is yesterday's. A time before the boot is the boot.
absl::StatusOr<MonoTime> ParseTimeFlag(const std::string& text, const Clocks& now);

// Puts the values of --from and --to into `filter`. An error names the flag.
absl::Status SetWindow(const std::optional<std::string>& from, const std::optional<std::string>& to,
                       const Clocks& now, v1::Filter& filter);

}  // namespace profd
