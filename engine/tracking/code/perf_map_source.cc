#include "engine/tracking/code/perf_map_source.h"

#include "collector/files/perf_map_file.h"

namespace profd {

void PerfMapSource::NoteExistingLines(ProcessAccess& access) {
  reader_.NoteNothingNew(Now());
  Open(access);
  if (file_) reader_.MarkAsOld(FileSize(file_));
}

void PerfMapSource::Open(ProcessAccess& access) {
  const MonoTime before = Now();
  access.Refresh();
  if (access.root == nullptr) return;
  const std::string path = PerfMapPath(access.inner_pid);
  absl::StatusOr<TargetFile> file = OpenPerfMap(access.root->get(), path, access.user);
  if (absl::IsNotFound(file.status())) return reader_.NoteNothingNew(before);
  report_ = {.path = path, .refusal = std::string(file.status().message())};
  if (!file.ok()) return;
  file_ = *std::move(file);
  if (timeline_ == nullptr)
    timeline_ = CodeTimeline::AddSource(whole_, CodeTimeline::Source::kPerfMap);
  // Some runtimes append to such a file, so it is still followed.
  if (UnchangedSince(file_, started_)) {
    reader_.Skip(file_);
    report_->refusal = path + " was left by an earlier process with the same id";
  }
}

bool PerfMapSource::Read(ProcessAccess& access, bool program_ended) {
  const auto read = [&] { return file_ && reader_.Read(file_, *timeline_, program_ended); };
  bool grew = read();
  if (!file_ || (IsUnlinked(file_) && !is_behind())) {
    file_ = {};
    Open(access);
    grew |= read();
  }
  if (grew && file_) report_->refusal.clear();
  return grew;
}

std::optional<CodeFileReport> PerfMapSource::Report() const {
  std::optional<CodeFileReport> report = report_;
  if (report) {
    report->entries = reader_.lines();
    report->malformed = reader_.malformed_lines();
    report->skipped_bytes = reader_.skipped_bytes();
    report->unread_bytes = reader_.unread_bytes();
    if (timeline_ != nullptr) report->dropped_regions = timeline_->dropped();
  }
  return report;
}

}  // namespace profd
