#include "base/input/local_time.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace profd {
namespace {

tm LocalFields(absl::Time time) {
  const time_t seconds = absl::ToTimeT(time);
  tm fields{};
  tzset();
  localtime_r(&seconds, &fields);
  return fields;
}

}  // namespace

std::string FormatLocalTime(const char* format, absl::Time time) {
  const tm fields = LocalFields(time);
  std::array<char, 128> text{};
  return {text.data(), strftime(text.data(), text.size(), format, &fields)};
}

absl::CivilSecond ToLocalTime(absl::Time time) {
  return absl::ToCivilSecond(time + absl::Seconds(LocalFields(time).tm_gmtoff),
                             absl::UTCTimeZone());
}

std::vector<absl::Time> InstantsOfLocalTime(absl::CivilSecond shown) {
  const absl::Time in_utc = absl::FromCivil(shown, absl::UTCTimeZone());
  std::vector<absl::Time> instants;
  // The offset in force is that of the day before, or that of the day after.
  for (const absl::Duration away : {absl::Hours(-24), absl::Hours(24)}) {
    const absl::Time time = in_utc - absl::Seconds(LocalFields(in_utc + away).tm_gmtoff);
    if (ToLocalTime(time) == shown && std::ranges::count(instants, time) == 0) {
      instants.push_back(time);
    }
  }
  return instants;
}

}  // namespace profd
