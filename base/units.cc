#include "base/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/text.h"

namespace profd {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr double kKibi = 1024;
constexpr auto kTimeUnits = std::to_array<Unit>({{"ns", 1},
                                                 {"us", 1e3},
                                                 {"µs", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"sec", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9},
                                                 {"d", 86400e9}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", kKibi},
                                                 {"kb", kKibi},
                                                 {"kib", kKibi},
                                                 {"m", 0x1p20},
                                                 {"mb", 0x1p20},
                                                 {"mib", 0x1p20},
                                                 {"g", 0x1p30},
                                                 {"gb", 0x1p30},
                                                 {"gib", 0x1p30}});

// Leaves room to add a result to a clock reading without overflow.
constexpr double kLargest = 0x1p61;

// Consumes one number and its unit from `text`.
std::optional<double> TakeQuantity(std::string_view& text, std::span<const Unit> units) {
  if (text.empty() || !(absl::ascii_isdigit(text[0]) || text[0] == '.')) return std::nullopt;
  double number = 0;
  const auto parsed =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (parsed.ec != std::errc()) return std::nullopt;
  text.remove_prefix(parsed.ptr - text.data());
  const std::string_view suffix = text.substr(0, text.find_first_of("0123456789."));
  text.remove_prefix(suffix.size());
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(ToAbsl(suffix)));
  for (const Unit& unit : units) {
    if (unit.name == name) return number * unit.scale;
  }
  return std::nullopt;
}

absl::Status NotA(const std::string& what, std::string_view text) {
  return absl::InvalidArgumentError("'" + Printable(text) + "' is not a " + what);
}

std::string ThreeDigits(double value, const char* unit) {
  return value >= 99.95 ? absl::StrFormat("%.0f %s", value, unit)
                        : absl::StrFormat("%.3g %s", value, unit);
}

}  // namespace

absl::StatusOr<Duration> ParseDuration(std::string_view text) {
  std::string_view rest = text;
  double nanos = 0;
  do {
    const std::optional<double> part = TakeQuantity(rest, kTimeUnits);
    if (!part || nanos + *part > kLargest) {
      return NotA("duration. Give a number and a unit, such as 500us, 10ms, 30s or 5m", text);
    }
    nanos += *part;
  } while (!rest.empty());
  return Duration(std::llround(nanos));
}

absl::StatusOr<uint64_t> ParseSize(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> bytes = TakeQuantity(rest, kSizeUnits);
  if (!bytes || !rest.empty() || *bytes > kLargest) {
    return NotA("size. Give bytes, or a number and a unit, such as 32K or 64M", text);
  }
  return std::llround(*bytes);
}

std::string FormatDuration(Duration duration) {
  const auto nanos = static_cast<double>(duration.count());
  if (nanos == 0) return "0 s";
  if (nanos < 999.5) return ThreeDigits(nanos, "ns");
  if (nanos < 999.5e3) return ThreeDigits(nanos / 1e3, "us");
  if (nanos < 999.5e6) return ThreeDigits(nanos / 1e6, "ms");
  if (nanos < 119.5e9) return ThreeDigits(nanos / 1e9, "s");
  const int64_t seconds = std::llround(nanos / 1e9);
  if (seconds < 3600) return absl::StrFormat("%d min %d s", seconds / 60, seconds % 60);
  return absl::StrFormat("%d h %d min", seconds / 3600, seconds / 60 % 60);
}

std::string FormatSize(uint64_t bytes) {
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (value < kKibi - 0.5) return ThreeDigits(value, unit);
    value /= kKibi;
  }
  return ThreeDigits(value, "TiB");
}

std::string FormatCount(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string CountOf(uint64_t count, const std::string& singular, const std::string& plural) {
  if (count == 1) return "1 " + singular;
  return FormatCount(count) + " " + (plural.empty() ? singular + "s" : plural);
}

}  // namespace profd
