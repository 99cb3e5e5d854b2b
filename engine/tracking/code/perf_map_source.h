#pragma once

#include <memory>
#include <optional>

#include "collector/proc/process_access.h"
#include "engine/tracking/code/code_file_report.h"
#include "symbolizer/jit/perf_map.h"

namespace profd {

// Waits for one program's perf map to appear, and then reads it into its timeline.
class PerfMapSource {
 public:
  // A file that is older than `started` was left by an earlier program.
  PerfMapSource(std::shared_ptr<CodeTimeline> timeline, MonoTime started)
      : whole_(std::move(timeline)), started_(started), reader_(started) {}

  // For an attach, before any Read: the lines that exist now predate every sample.
  void NoteExistingLines(ProcessAccess& access);
  // For the next Read: a watch on the file saw no write between the last Read and this time.
  void NoteQuietUntil(MonoTime time) { reader_.NoteQuietUntil(time); }

  // Takes one step, and returns whether it found anything new. Once the program has ended, an
  // unfinished line counts too.
  bool Read(ProcessAccess& access, bool program_ended);
  bool is_behind() const { return file_ && reader_.unread_bytes() > 0; }
  void Close() { file_ = {}; }

  const TargetFile& file() const { return file_; }
  // Empty while nothing has been at the path.
  std::optional<CodeFileReport> Report() const;

 private:
  void Open(ProcessAccess& access);

  const std::shared_ptr<CodeTimeline> whole_;
  // The map's own. Null until there is a file.
  std::shared_ptr<CodeTimeline> timeline_;
  const MonoTime started_;
  TargetFile file_;
  PerfMapReader reader_;
  std::optional<CodeFileReport> report_;
};

}  // namespace profd
