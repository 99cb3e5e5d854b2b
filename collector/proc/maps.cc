#include "collector/proc/maps.h"

#include <absl/strings/str_format.h>
#include <sys/sysmacros.h>

#include <charconv>
#include <optional>

namespace profd {
namespace {

// Consumes a number and the separator after it.
bool TakeNumber(std::string_view& text, int base, uint64_t& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc()) return false;
  text.remove_prefix(end - text.data());
  if (!text.empty()) text.remove_prefix(1);
  return true;
}

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
std::optional<MapsEntry> ParseLine(std::string_view line) {
  MapsEntry entry;
  if (!TakeNumber(line, 16, entry.range.start) || !TakeNumber(line, 16, entry.range.end) ||
      line.size() < 5) {
    return std::nullopt;
  }
  entry.readable = line[0] == 'r';
  entry.writable = line[1] == 'w';
  entry.executable = line[2] == 'x';
  line.remove_prefix(5);
  uint64_t major = 0;
  uint64_t minor = 0;
  if (!TakeNumber(line, 16, entry.file_offset) || !TakeNumber(line, 16, major) ||
      !TakeNumber(line, 16, minor) || !TakeNumber(line, 10, entry.inode)) {
    return std::nullopt;
  }
  entry.device = makedev(major, minor);
  if (const size_t path = line.find_first_not_of(' '); path != std::string_view::npos) {
    entry.path = WithoutDeletedMark(line.substr(path));
  }
  return entry;
}

}  // namespace

std::vector<MapsEntry> ParseMaps(std::string_view text) {
  std::vector<MapsEntry> entries;
  while (!text.empty()) {
    const size_t end = text.find('\n');
    if (auto entry = ParseLine(text.substr(0, end))) entries.push_back(*std::move(entry));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return entries;
}

std::string_view WithoutDeletedMark(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return path;
}

std::string MappingLink(AddressRange range) {
  return absl::StrFormat("map_files/%x-%x", range.start, range.end);
}

}  // namespace profd
