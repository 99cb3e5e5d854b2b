#pragma once

#include <absl/time/time.h>

#include <string>
#include <vector>

// Local time as libc has it, and so as `date` shows it. Abseil's zones would take a TZ that is a
// rule and not a file's name, such as JST-9, for UTC.
namespace profd {

// `format` is strftime's.
std::string FormatLocalTime(const char* format, absl::Time time);

absl::CivilSecond ToLocalTime(absl::Time time);

// When the local clock shows this: never or twice, on the nights that it is changed.
std::vector<absl::Time> InstantsOfLocalTime(absl::CivilSecond shown);

}  // namespace profd
