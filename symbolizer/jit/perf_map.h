#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "symbolizer/jit/code_timeline.h"
#include "symbolizer/jit/growing_file.h"

namespace profd {

// Parses "START SIZE NAME", without its newline. Empty if the line is malformed.
std::optional<JitCode> ParsePerfMapLine(std::string_view line);

// Follows a perf map as it grows, or is written anew, and reads each byte once. A map has no times,
// so a line's time is known only to lie between the last sign of quiet and the read that finds it,
// or between two versions of the file. Not thread-safe.
class PerfMapReader {
 public:
  // `since` is a time before which no line that is still to be read was written.
  explicit PerfMapReader(MonoTime since) : listed_until_(since), caught_up_at_(since) {}

  // The file's first `bytes` predate the first sample: among them the last line wins.
  void MarkAsOld(uint64_t bytes) { old_bytes_ = bytes; }
  // What the file holds now was left by another program, and is never read.
  void Skip(const TargetFile& source);
  // Whatever is read from now on, apart from old lines, was written after this time.
  void NoteNothingNew(MonoTime time) { caught_up_at_ = time; }

  // For the next Read: a watch on the file saw no write between the last Read and this time.
  void NoteQuietUntil(MonoTime time) { quiet_until_ = time; }

  // Reads up to one block of new lines, and returns whether there were any. An unfinished line
  // waits for its newline unless the writer is known to have gone.
  bool Read(const TargetFile& source, CodeTimeline& timeline, bool writer_gone = false);
  // What the last Read left for the next.
  uint64_t unread_bytes() const { return file_.size - std::min(file_.size, offset_); }

  uint64_t lines() const { return lines_; }
  // They are skipped.
  uint64_t malformed_lines() const { return malformed_lines_; }
  // Holes, and the start of a huge file, are passed over.
  uint64_t skipped_bytes() const { return skipped_bytes_; }

 private:
  bool WasRewritten(const TargetFile& source, const FileState& file) const;
  void StartAgain();
  void JumpTo(const TargetFile& source, uint64_t offset);
  void PassOver(const TargetFile& source, Gap gap, CodeTimeline& timeline, Moment when);
  void TakeBlock(const std::string& block, CodeTimeline& timeline, Moment when);
  void Consume(std::string_view text, CodeTimeline& timeline, Moment when);
  void LoadLine(std::string_view line, CodeTimeline& timeline, Moment when);

  uint64_t offset_ = 0;
  // The last bytes before `offset_`. If they change, the file was written anew.
  std::string tail_;
  // Of all the bytes before `offset_`, while those are few. Empty if some were passed over.
  std::optional<uint64_t> checksum_ = 0;
  // As of the last read.
  FileState file_;
  // When bytes were last found, and a time by which the runtime had not listed more than those.
  MonoTime last_growth_;
  MonoTime listed_until_;
  // While a new version of the file is being written: `listed_until_` of the one before.
  std::optional<MonoTime> previous_version_;
  // Cut off just past the longest that is allowed.
  std::string unfinished_line_;
  // Whether that lacks its start.
  bool line_broken_ = false;
  uint64_t old_bytes_ = 0;
  // The last time at which every byte of the file belonged to a line that had been loaded.
  MonoTime caught_up_at_;
  // Whether the last Read ended in that state.
  bool is_caught_up_ = false;
  MonoTime quiet_until_;
  uint64_t lines_ = 0;
  uint64_t malformed_lines_ = 0;
  uint64_t skipped_bytes_ = 0;
};

}  // namespace profd
