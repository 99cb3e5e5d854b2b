#pragma once

#include <memory>
#include <optional>

#include "collector/proc/stdio_buffer.h"
#include "daemon/targets/code_file_report.h"
#include "daemon/targets/process_access.h"
#include "symbolizer/jit/jitdump.h"

namespace profd {

// Reads one program's jitdump into its timeline: the file, and what its writer has yet to flush.
class JitDumpSource {
 public:
  // Opens the file that `entry` maps. If it `is_old`, what it holds now predates every sample.
  JitDumpSource(const MapsEntry& entry, const ProcessAccess& access, bool is_old,
                std::shared_ptr<CodeTimeline> timeline, MonoTime started);

  // Takes one turn, and returns whether there was anything new.
  bool Read(const ProcessAccess& access, bool program_ended);
  bool is_behind() const { return reader_.unread_bytes() > 0; }
  void Close();

  const TargetFile& file() const { return file_; }
  bool names_code() const { return reader_.counts().records > 0; }
  CodeFileReport Report() const;

 private:
  const std::string path_;
  std::string refusal_;
  TargetFile file_;
  JitDumpReader reader_;
  std::optional<StdioBuffer> buffer_;
};

}  // namespace profd
