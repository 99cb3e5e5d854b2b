#pragma once

#include <memory>
#include <optional>

#include "collector/files/stdio_buffer.h"
#include "collector/proc/maps.h"
#include "collector/proc/process_access.h"
#include "engine/tracking/code/code_file_report.h"
#include "symbolizer/jit/jitdump/jitdump.h"

namespace profd {

// Reads one jitdump into its program's timeline: the file, and what its writer has yet to flush.
class JitDumpSource {
 public:
  // Opens the file that `entry` maps. If it `is_old`, what it holds now predates every sample.
  JitDumpSource(const MapsEntry& entry, const ProcessAccess& access, bool is_old,
                const std::shared_ptr<CodeTimeline>& timeline, MonoTime started);

  // Any thread may ask.
  bool IsMappedBy(const MapsEntry& entry) const {
    return entry.inode == entry_.inode && entry.path == entry_.path;
  }

  // Takes one step, and returns whether there was anything new.
  bool Read(const ProcessAccess& access, bool program_ended);
  bool is_behind() const { return reader_.unread_bytes() > 0; }
  void Close();

  const TargetFile& file() const { return file_; }
  CodeFileReport Report() const;

 private:
  const MapsEntry entry_;
  const std::shared_ptr<CodeTimeline> timeline_;
  std::string refusal_;
  TargetFile file_;
  JitDumpReader reader_;
  std::optional<StdioBuffer> buffer_;
};

}  // namespace profd
