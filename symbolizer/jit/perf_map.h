#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "symbolizer/jit/code_timeline.h"

namespace profd {

// Parses "START SIZE NAME", without its newline. Empty if the line is malformed.
std::optional<JitCode> ParsePerfMapLine(std::string_view line);

// Follows a perf map as it grows, or is written anew, and reads each byte once. A map has no times,
// so a line's time is known only to lie between two reads. Not thread-safe.
class PerfMapReader {
 public:
  // `since` is a time before which no line that is still to be read was written.
  explicit PerfMapReader(MonoTime since) : caught_up_at_(since) {}

  // The file's first `bytes` predate the first sample: among them the last line wins.
  void MarkAsOld(uint64_t bytes) { old_bytes_ = bytes; }
  // What the file holds now was left by another program, and is never read.
  void Skip(int fd);
  // Whatever is read from now on, apart from old lines, was written after this time.
  void NoteNothingNew(MonoTime time) { caught_up_at_ = time; }

  // Loads the new lines, and returns whether there were any. An unfinished line waits for its
  // newline unless the writer is known to have gone.
  bool Read(int fd, CodeTimeline& timeline, bool writer_gone = false);

  uint64_t lines() const { return lines_; }
  // They are skipped. Code beyond the timeline's limits counts too.
  uint64_t malformed_lines() const { return malformed_lines_; }

 private:
  bool WasRewritten(int fd, uint64_t size) const;
  void Consume(std::string_view text, CodeTimeline& timeline, Moment when);
  void LoadLine(std::string_view line, CodeTimeline& timeline, Moment when);

  uint64_t offset_ = 0;
  // The last bytes before `offset_`. If they change, the file was written anew.
  std::string witness_;
  std::string unfinished_line_;
  bool line_too_long_ = false;
  uint64_t old_bytes_ = 0;
  // The last time at which every byte of the file belonged to a line that had been loaded.
  MonoTime caught_up_at_;
  uint64_t lines_ = 0;
  uint64_t malformed_lines_ = 0;
};

}  // namespace profd
