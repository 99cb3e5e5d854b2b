#include "cli/time_flag.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <optional>

#include "base/units.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

std::optional<absl::Time> ParseDateAndTime(std::string text, const absl::TimeZone& zone) {
  if (const size_t at = text.find('T'); at != std::string::npos) text[at] = ' ';
  for (const char* format :
       {"%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d %H:%M%Ez"}) {
    if (absl::Time time; absl::ParseTime(format, text, zone, &time, nullptr)) return time;
  }
  return std::nullopt;
}

std::optional<absl::Time> ParseWallTime(const std::string& text, const Clocks& now) {
  if (const std::optional<absl::Time> time = ParseDateAndTime(text, now.zone)) return time;
  const absl::CivilDay today = absl::ToCivilDay(now.wall + absl::Hours(1), now.zone);
  const auto on = [&](absl::CivilDay day) {
    return ParseDateAndTime(absl::FormatCivilTime(day) + " " + text, now.zone);
  };
  const std::optional<absl::Time> time = on(today);
  return time > now.wall + absl::Hours(1) ? on(today - 1) : time;
}

}  // namespace

Clocks Clocks::Read() { return {Now(), absl::Now(), absl::LocalTimeZone()}; }

Clocks Clocks::Of(uint64_t monotonic_ns, int64_t wall_clock_offset_ns) {
  const absl::Time wall =
      absl::FromUnixNanos(wall_clock_offset_ns) + absl::Nanoseconds(monotonic_ns);
  return {FromNanos(monotonic_ns), wall, absl::LocalTimeZone()};
}

absl::Status SetWindow(const std::optional<std::string>& from, const std::optional<std::string>& to,
                       const Clocks& now, v1::Filter& filter) {
  for (const auto& [flag, text, set] : {std::tuple{"--from: ", from, &v1::Filter::set_from_ns},
                                        std::tuple{"--to: ", to, &v1::Filter::set_to_ns}}) {
    if (!text) continue;
    const absl::StatusOr<MonoTime> time = ParseTimeFlag(*text, now);
    if (!time.ok()) return absl::InvalidArgumentError(flag + std::string(time.status().message()));
    (filter.*set)(ToNanos(*time));
  }
  return {};
}

absl::StatusOr<MonoTime> ParseTimeFlag(const std::string& text, const Clocks& now) {
  if (absl::AsciiStrToLower(text).ends_with("us")) {
    if (const absl::StatusOr<Duration> since_boot = ParseDuration(text); since_boot.ok()) {
      return MonoTime(*since_boot);
    }
  }
  if (const std::optional<absl::Time> time = ParseWallTime(text, now)) {
    const absl::Duration since_boot = *time - now.wall + absl::Nanoseconds(ToNanos(now.monotonic));
    return FromNanos(std::max<int64_t>(absl::ToInt64Nanoseconds(since_boot), 0));
  }
  return absl::InvalidArgumentError(
      Quoted(text) +
      " is not a time. Give 14:30:05, 2026-01-31T14:30:05, or monotonic microseconds as 123us");
}

}  // namespace profd
