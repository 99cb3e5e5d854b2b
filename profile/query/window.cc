#include "profile/query/window.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/input/local_time.h"
#include "base/units.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

// In the year 2255. Nanoseconds still fit in 63 bits.
constexpr int64_t kLatestEpochSeconds = 9'000'000'000;

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

template <typename Value>
absl::StatusOr<Value> Named(const std::string& name, absl::StatusOr<Value> result) {
  if (result.ok()) return result;
  return Invalid(absl::StrCat(name, ": ", result.status().message()));
}

absl::StatusOr<Duration> ParseLength(const std::string& name, const std::string& text) {
  ASSIGN_OR_RETURN(const Duration length, Named(name, ParseDuration(text)));
  if (length == Duration::zero()) return Invalid(name + " must be longer than 0");
  return length;
}

std::optional<absl::Time> ParseAsUtc(const std::string& text,
                                     std::initializer_list<const char*> formats) {
  for (const char* format : formats) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) &&
        absl::AbsDuration(time - absl::UnixEpoch()) != absl::InfiniteDuration()) {
      return time;
    }
  }
  return std::nullopt;
}

// NOT_FOUND if it is no date and time at all.
absl::StatusOr<absl::Time> ParseDateAndTime(std::string text) {
  absl::AsciiStrToUpper(&text);
  std::ranges::replace(text, 'T', ' ');
  if (auto time = ParseAsUtc(text, {"%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d %H:%M%Ez"})) return *time;
  const auto shown = ParseAsUtc(text, {"%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d"});
  if (!shown) return absl::NotFoundError("");
  const absl::TimeZone::CivilInfo parts = absl::UTCTimeZone().At(*shown);
  const std::vector<absl::Time> instants = InstantsOfLocalTime(parts.cs);
  if (instants.size() == 1) return instants[0] + parts.subsecond;
  return Invalid(absl::StrCat(Quoted(text), instants.empty() ? " never came" : " came twice",
                              ", since the clocks were changed then. Add the offset from UTC, as "
                              "in 2026-10-25T02:30+02:00"));
}

absl::StatusOr<absl::Time> ParseEpochSeconds(const std::string& digits) {
  absl::Duration since_epoch;
  if (digits.find_first_not_of("0123456789.") != std::string::npos ||
      !absl::ParseDuration(digits + "s", &since_epoch)) {
    return absl::NotFoundError("");
  }
  if (since_epoch < absl::Seconds(kLatestEpochSeconds)) return absl::UnixEpoch() + since_epoch;
  return Invalid(Quoted("@" + digits) + " is too far ahead. Give seconds, as `date +%s.%N` does");
}

absl::CivilDay DayOf(absl::Time time) { return absl::CivilDay(ToLocalTime(time)); }

// A value of `from` or `to`.
class TypedTime {
 public:
  TypedTime(const std::string& text, const Clocks& now) : text_(text), now_(now) {}

  // With no date, it is the latest such time that is at most `ahead` of now.
  absl::StatusOr<absl::Time> Read(absl::Duration ahead) const {
    absl::StatusOr<absl::Time> time = Whole();
    if (absl::IsNotFound(time.status())) {
      const absl::Time latest = now_.wall + ahead;
      time = On(DayOf(latest));
      if (time.ok() && *time > latest) time = On(DayOf(latest) - 1);
    }
    if (!absl::IsNotFound(time.status())) return time;
    return Invalid(Quoted(text_) +
                   " is not a time. Give 14:30:05, 2026-01-31T14:30:05, epoch seconds as "
                   "@1767000000.5, or monotonic microseconds as 123us");
  }

  // With no date, it may also lie further ahead: on the day of `from`, or in the night after.
  absl::StatusOr<absl::Time> ReadAsEndOf(absl::Time from, absl::Duration ahead) const {
    ASSIGN_OR_RETURN(const absl::Time usual, Read(ahead));
    const absl::StatusOr<absl::Time> next = On(DayOf(usual) + 1);
    const bool follows = usual < from && next.ok() && *next > from &&
                         (DayOf(*next) == DayOf(from) || *next - from < absl::Hours(12));
    return follows ? *next : usual;
  }

 private:
  // NOT_FOUND unless it names one instant by itself.
  absl::StatusOr<absl::Time> Whole() const {
    if (text_.starts_with('@')) return ParseEpochSeconds(text_.substr(1));
    if (!absl::AsciiStrToLower(text_).ends_with("us")) return ParseDateAndTime(text_);
    const absl::StatusOr<Duration> since_boot = ParseDuration(text_);
    if (!since_boot.ok()) return absl::NotFoundError("");
    return now_.wall + absl::FromChrono(MonoTime(*since_boot) - now_.monotonic);
  }

  absl::StatusOr<absl::Time> On(absl::CivilDay day) const {
    if (text_.find(':') == std::string::npos) return absl::NotFoundError("");
    return ParseDateAndTime(absl::FormatCivilTime(day) + " " + text_);
  }

  const std::string& text_;
  const Clocks& now_;
};

// A time before the boot is the boot.
uint64_t MonotonicNanos(absl::Time time, const Clocks& now) {
  const absl::Duration since_boot = time - now.wall + absl::Nanoseconds(ToNanos(now.monotonic));
  return std::max<int64_t>(absl::ToInt64Nanoseconds(since_boot), 0);
}

}  // namespace

Clocks Clocks::Read() { return Of(ToNanos(Now()), WallClockOffset().count()); }

Clocks Clocks::Of(uint64_t monotonic_ns, int64_t wall_clock_offset_ns) {
  return {FromNanos(monotonic_ns),
          absl::FromUnixNanos(wall_clock_offset_ns) + absl::Nanoseconds(monotonic_ns)};
}

absl::Status SetWindow(const TypedWindow& window, const Clocks& now, const std::string& dashes,
                       v1::FetchRequest& request) {
  if ((window.last && (window.duration || window.from || window.to)) ||
      (window.duration && window.to)) {
    return Invalid(absl::StrCat("a profile has one window. Give ", dashes, "last, or ", dashes,
                                "duration, or ", dashes, "from with ", dashes, "to or with ",
                                dashes, "duration"));
  }
  v1::Filter& filter = *request.mutable_filter();
  request.clear_window();
  filter.clear_from_ns();
  filter.clear_to_ns();
  if (window.last) {
    ASSIGN_OR_RETURN(const Duration last, ParseLength(dashes + "last", *window.last));
    request.set_last_ns(last.count());
  }
  std::optional<absl::Time> from;
  if (window.from) {
    ASSIGN_OR_RETURN(from,
                     Named(dashes + "from", TypedTime(*window.from, now).Read(absl::Hours(1))));
    filter.set_from_ns(MonotonicNanos(*from, now));
  }
  if (window.duration) {
    ASSIGN_OR_RETURN(const Duration length, ParseLength(dashes + "duration", *window.duration));
    // What lies before the boot is part of the length.
    request.set_duration_ns(from ? MonotonicNanos(*from + absl::FromChrono(length), now) -
                                       filter.from_ns()
                                 : length.count());
  }
  if (!window.to) return {};
  const TypedTime end(*window.to, now);
  ASSIGN_OR_RETURN(const absl::Time to,
                   Named(dashes + "to", from ? end.ReadAsEndOf(*from, absl::Hours(1))
                                             : end.Read(absl::Hours(12))));
  filter.set_to_ns(MonotonicNanos(to, now));
  if (!from || *from <= to) return {};
  return absl::OutOfRangeError(absl::StrCat(
      dashes, "from is later than ", dashes, "to: they are ", FormatLocalTime("%F %T", *from),
      " and ", FormatLocalTime("%F %T %Z", to), ". Swap them, or give each its date"));
}

}  // namespace profd
