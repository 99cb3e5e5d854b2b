#include "engine/tracking/code/jitdump_source.h"

#include "collector/files/jitdump_file.h"
#include "collector/files/perf_map_file.h"
#include "runtimes/library_exports.h"

namespace profd {

JitDumpSource::JitDumpSource(const MapsEntry& entry, const ProcessAccess& access, bool is_old,
                             const std::shared_ptr<CodeTimeline>& timeline, MonoTime started)
    : entry_(entry),
      timeline_(CodeTimeline::AddSource(timeline, CodeTimeline::Source::kJitDump)),
      reader_(timeline_, started) {
  absl::StatusOr<TargetFile> file =
      OpenJitDump(access.proc_dir(), access.root_fd(), entry, access.user);
  refusal_ = std::string(file.status().message());
  if (!file.ok()) return;
  file_ = *std::move(file);
  if (is_old) reader_.MarkAsOld(FileSize(file_));
}

bool JitDumpSource::Read(const ProcessAccess& access, bool program_ended) {
  if (!file_) return false;
  const bool grew = reader_.Read(file_);
  if (program_ended || access.proc_dir() == nullptr || is_behind()) return grew;
  if (!buffer_)
    buffer_.emplace(std::make_shared<const ProcDir>(*access.proc_dir()),
                    LibraryExports(access, "libc.so").Find("_IO_list_all"));
  const std::optional<StdioBuffer::Unwritten> rest = buffer_->Peek(file_);
  return (rest && reader_.Consume(rest->offset, rest->bytes)) || grew;
}

void JitDumpSource::Close() {
  file_ = {};
  buffer_.reset();
  reader_.Close();
}

CodeFileReport JitDumpSource::Report() const {
  const JitDumpCounts& counts = reader_.counts();
  return {.path = entry_.path,
          .entries = counts.records + counts.damaged,
          .malformed = counts.damaged,
          .skipped_bytes = counts.skipped_bytes,
          .unread_bytes = reader_.unread_bytes(),
          .dropped_regions = timeline_->dropped(),
          .refusal = reader_.refusal().empty() ? refusal_ : entry_.path + " " + reader_.refusal(),
          .untimed = counts.untimed};
}

}  // namespace profd
