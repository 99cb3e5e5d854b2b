#include "symbolizer/jit/perf_map.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace profd {
namespace {

constexpr size_t kLongestLine = 64 * 1024;
constexpr size_t kWitnessBytes = 128;
constexpr size_t kBlockBytes = 256 * 1024;
// The rest waits for the next call, so that one huge file cannot starve the others.
constexpr uint64_t kMostBytesPerRead = uint64_t{256} << 20;
constexpr std::string_view kBlank = " \t\r";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

// Consumes a number and the blanks that must follow it.
std::optional<uint64_t> TakeHex(std::string_view& text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || text.find_first_of(kBlank) != 0) return std::nullopt;
  text = Trim(text);
  return value;
}

uint64_t SizeOf(int fd) {
  struct stat info{};
  return fstat(fd, &info) == 0 ? info.st_size : 0;
}

std::string ReadAt(int fd, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(fd, bytes.data(), size, static_cast<off_t>(offset))));
  return bytes;
}

}  // namespace

std::optional<JitCode> ParsePerfMapLine(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  line = Trim(line);
  const std::optional<uint64_t> start = TakeHex(line);
  const std::optional<uint64_t> size = TakeHex(line);
  if (!start || !size || *start + *size < *start) return std::nullopt;
  return JitCode{.range = {*start, *start + *size}, .name = std::string(line)};
}

void PerfMapReader::Skip(int fd) {
  offset_ = SizeOf(fd);
  const size_t length = std::min<uint64_t>(offset_, kWitnessBytes);
  witness_ = ReadAt(fd, offset_ - length, length);
}

bool PerfMapReader::WasRewritten(int fd, uint64_t size) const {
  return size < offset_ || ReadAt(fd, offset_ - witness_.size(), witness_.size()) != witness_;
}

bool PerfMapReader::Read(int fd, CodeTimeline& timeline, bool writer_gone) {
  const MonoTime before = Now();
  const uint64_t size = SizeOf(fd);
  const Moment recently{caught_up_at_, Now()};
  if (WasRewritten(fd, size)) {
    offset_ = old_bytes_ = 0;
    witness_.clear();
    unfinished_line_.clear();
    line_too_long_ = false;
  }
  const uint64_t start = offset_;
  while (offset_ < size && offset_ - start < kMostBytesPerRead) {
    const bool is_old = offset_ < old_bytes_;
    const uint64_t end = is_old ? std::min(old_bytes_, size) : size;
    const std::string block = ReadAt(fd, offset_, std::min<uint64_t>(end - offset_, kBlockBytes));
    if (block.empty()) break;
    Consume(block, timeline, is_old ? Moment() : recently);
    offset_ += block.size();
    witness_.append(block, block.size() - std::min(block.size(), kWitnessBytes));
    witness_.erase(0, witness_.size() - std::min(witness_.size(), kWitnessBytes));
  }
  if (offset_ == size && writer_gone) Consume("\n", timeline, recently);
  if (offset_ == size && unfinished_line_.empty()) caught_up_at_ = before;
  return offset_ != start;
}

void PerfMapReader::Consume(std::string_view text, CodeTimeline& timeline, Moment when) {
  while (!text.empty()) {
    const size_t newline = text.find('\n');
    const std::string_view part = text.substr(0, newline);
    line_too_long_ |= unfinished_line_.size() + part.size() > kLongestLine;
    if (!line_too_long_) unfinished_line_ += part;
    if (newline == std::string_view::npos) return;
    LoadLine(unfinished_line_, timeline, when);
    unfinished_line_.clear();
    line_too_long_ = false;
    text.remove_prefix(newline + 1);
  }
}

void PerfMapReader::LoadLine(std::string_view line, CodeTimeline& timeline, Moment when) {
  if (!line_too_long_ && Trim(line).empty()) return;
  ++lines_;
  std::optional<JitCode> code = line_too_long_ ? std::nullopt : ParsePerfMapLine(line);
  // Runtimes do publish empty regions.
  if (code && code->range.empty()) return;
  if (!code || !timeline.Load(*std::move(code), when)) ++malformed_lines_;
}

}  // namespace profd
