#include "engine/tracking/code/jitdump_set.h"

#include <algorithm>

namespace profd {

bool JitDumpSet::Add(const MapsEntry& entry, const ProcessAccess& access, bool is_old) {
  const auto is_it = [&](const auto& file) { return file->IsMappedBy(entry); };
  if (std::ranges::any_of(files(), is_it)) return false;
  if (count_ == kMaxFiles) {
    has_too_many_ = true;
    return false;
  }
  files_[count_] = std::make_unique<JitDumpSource>(entry, access, is_old, timeline_, started_);
  ++count_;
  return true;
}

bool JitDumpSet::Read(const ProcessAccess& access, bool program_ended) {
  bool grew = false;
  for (const auto& dump : files()) grew |= dump->Read(access, program_ended);
  return grew;
}

void JitDumpSet::Close() {
  for (const auto& dump : files()) dump->Close();
}

bool JitDumpSet::Watch(absl::FunctionRef<bool(const TargetFile&)> watch) {
  const auto fresh = files().subspan(offered_);
  for (const auto& dump : fresh) is_watched_ &= !dump->file() || watch(dump->file());
  offered_ += fresh.size();
  return !fresh.empty();
}

bool JitDumpSet::is_behind() const {
  return std::ranges::any_of(files(), &JitDumpSource::is_behind);
}

bool JitDumpSet::has_open_file() const {
  return std::ranges::any_of(files(), [](const auto& it) { return static_cast<bool>(it->file()); });
}

std::optional<CodeFileReport> JitDumpSet::Report() const {
  if (empty()) return std::nullopt;
  CodeFileReport report = files().front()->Report();
  for (const auto& dump : files().subspan(1)) report.Add(dump->Report());
  if (has_too_many_) {
    report.refusal = "only the first " + std::to_string(kMaxFiles) +
                     " of a process are read. Have its runtimes share a perf map";
  }
  return report;
}

}  // namespace profd
