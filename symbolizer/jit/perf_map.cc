#include "symbolizer/jit/perf_map.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace profd {
namespace {

constexpr size_t kLongestLine = CodeTimeline::kLongestName + 64;
// A larger file is not read twice to see whether it has changed. It is taken to have.
constexpr uint64_t kLargestChecked = uint64_t{16} << 20;
constexpr size_t kComparedTailBytes = 128;
// A runtime writes one version of its map without a pause as long as this.
constexpr auto kLongestPause = std::chrono::seconds(1);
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

uint64_t Extend(uint64_t checksum, std::string_view bytes) {
  for (const char byte : bytes) checksum = (checksum ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return checksum;
}

uint64_t ChecksumOf(const TargetFile& source, uint64_t size) {
  uint64_t checksum = 0;
  for (uint64_t offset = 0; offset < size; offset += kBlockBytes) {
    checksum = Extend(checksum, ReadBlock(source, offset, size));
  }
  return checksum;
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

void PerfMapReader::Skip(const TargetFile& source) {
  file_ = FileState::Of(source);
  JumpTo(source, file_.size);
}

void PerfMapReader::JumpTo(const TargetFile& source, uint64_t offset) {
  offset_ = offset;
  tail_ = ReadBlock(source, offset - std::min<uint64_t>(offset, kComparedTailBytes), offset);
  if (offset > 0) checksum_.reset();
}

bool PerfMapReader::WasRewritten(const TargetFile& source, const FileState& file) const {
  if (file.size < offset_) return true;
  if (ReadBlock(source, offset_ - tail_.size(), offset_) != tail_) return true;
  // A new version may have the length and the end of the old one.
  return file.size == offset_ && file.modified != file_.modified && checksum_ &&
         (offset_ > kLargestChecked || ChecksumOf(source, offset_) != *checksum_);
}

void PerfMapReader::StartAgain() {
  offset_ = old_bytes_ = 0;
  tail_.clear();
  checksum_ = 0;
  unfinished_line_.clear();
  line_broken_ = false;
  previous_version_ = listed_until_;
  last_growth_ = Now();
}

bool PerfMapReader::Read(const TargetFile& source, CodeTimeline& timeline, bool writer_gone) {
  const MonoTime before = Now();
  const MonoTime quiet_until = std::exchange(quiet_until_, MonoTime());
  const bool was_caught_up = std::exchange(is_caught_up_, false);
  const FileState file = FileState::Of(source);
  if (offset_ == file_.size && offset_ > 0 && before - last_growth_ > kLongestPause) {
    previous_version_.reset();
  }
  const StallWatch watch;
  const bool was_rewritten = WasRewritten(source, file);
  if (watch.stalled()) {
    file_.size = file.size;
    return false;
  }
  if (was_rewritten) StartAgain();
  file_ = file;
  const Moment written = file.LastWrite({caught_up_at_, Now()});
  // The file's own time overrules a watch that was late.
  if (was_caught_up) caught_up_at_ = std::clamp(quiet_until, caught_up_at_, written.earliest);
  // A new version tells of all that has happened since the one before.
  const Moment recently{previous_version_.value_or(caught_up_at_), written.latest};
  const uint64_t start = offset_;
  if (const std::optional<Gap> gap = GapAt(source, file, offset_)) {
    PassOver(source, *gap, timeline, offset_ < old_bytes_ ? Moment() : recently);
  }
  for (const uint64_t end = std::min(file.size, offset_ + kBlockBytes); offset_ < end;) {
    const bool is_old = offset_ < old_bytes_;
    const std::string block = ReadBlock(source, offset_, is_old ? std::min(old_bytes_, end) : end);
    if (block.empty()) break;
    TakeBlock(block, timeline, is_old ? Moment() : recently);
    if (!is_old) listed_until_ = written.earliest;
    last_growth_ = before;
  }
  if (offset_ == file.size && writer_gone) Consume("\n", timeline, recently);
  is_caught_up_ = offset_ == file.size && unfinished_line_.empty();
  if (is_caught_up_) caught_up_at_ = before;
  return offset_ != start;
}

void PerfMapReader::PassOver(const TargetFile& source, Gap gap, CodeTimeline& timeline,
                             Moment when) {
  if (gap.has_data) timeline.UnloadAll(when);
  skipped_bytes_ += gap.end - offset_;
  JumpTo(source, gap.end);
  unfinished_line_.clear();
  line_broken_ = true;
}

void PerfMapReader::TakeBlock(const std::string& block, CodeTimeline& timeline, Moment when) {
  Consume(block, timeline, when);
  offset_ += block.size();
  if (checksum_ && offset_ <= kLargestChecked) checksum_ = Extend(*checksum_, block);
  tail_.append(block, block.size() - std::min(block.size(), kComparedTailBytes));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kComparedTailBytes));
}

void PerfMapReader::Consume(std::string_view text, CodeTimeline& timeline, Moment when) {
  while (!text.empty()) {
    const size_t newline = text.find('\n');
    unfinished_line_ +=
        text.substr(0, std::min(newline, kLongestLine + 1 - unfinished_line_.size()));
    if (newline == std::string_view::npos) return;
    LoadLine(unfinished_line_, timeline, when);
    unfinished_line_.clear();
    line_broken_ = false;
    text.remove_prefix(newline + 1);
  }
}

void PerfMapReader::LoadLine(std::string_view line, CodeTimeline& timeline, Moment when) {
  const bool is_too_long = line.size() > kLongestLine;
  if (!is_too_long && !line_broken_ && Trim(line).empty()) return;
  ++lines_;
  std::optional<JitCode> code = line_broken_ ? std::nullopt : ParsePerfMapLine(line);
  // Runtimes do publish empty regions.
  if (code && code->range.empty()) return;
  if (!code || !CodeTimeline::IsPossible(code->range)) {
    ++malformed_lines_;
    return;
  }
  // The timeline drops it, and still ends whatever it replaces.
  if (is_too_long) code->name.resize(CodeTimeline::kLongestName + 1);
  timeline.Load(*std::move(code), when);
}

}  // namespace profd
