#include "engine/tracking/mappings/mapping_tracker.h"

#include "base/status.h"
#include "collector/files/vdso.h"
#include "collector/perf/refusal.h"
#include "collector/tags/discovery.h"
#include "engine/quota/charge_scope.h"

namespace profd {
namespace {

using Reach = MappingLoader::Reach;

// Two records of one mapping come within this time.
constexpr auto kRepeatTime = std::chrono::milliseconds(1);

}  // namespace

void MappingTracker::InheritFrom(const MappingTracker& parent, bool over_budget) {
  needs_repair_ = parent.needs_repair_;
  if (over_budget) return NoteOverBudget();
  if (!quota_->HasRoom(Resource::kMappingBytes, parent.space_.bytes())) {
    quota_->Note(Excess::kMappings);
    needs_repair_ = true;
    return;
  }
  space_ = parent.space_.Inherit();
  files_ = parent.files_.Inherit();
  lease_.Set(space_.bytes());
}

Mapping MappingTracker::Load(const MapsEntry& entry, Moment when, bool over_budget) {
  const Reach reach = over_budget                         ? Reach::kNoFile
                      : quota_->HasRoom(Resource::kFiles) ? Reach::kAnyFile
                                                          : Reach::kOpenFiles;
  LoadedMapping loaded = services_.mappings.Load(
      entry, when.latest, [this]() -> const ProcessAccess& { return program_.OpenAccess(); },
      reach);
  if (!loaded.opened.expired()) quota_->AddFile(loaded.opened);
  if (loaded.file != nullptr) files_.Add(std::move(loaded.file));
  has_vdso_ |= entry.path == kVdsoPath;

  const absl::Status& problem = loaded.problem;
  needs_repair_ |= absl::IsDeadlineExceeded(problem) || absl::IsResourceExhausted(problem);
  if (problem.ok()) return std::move(loaded.mapping);
  if (reach == Reach::kNoFile) {
    NoteOverBudget();
  } else if (reach == Reach::kOpenFiles) {
    quota_->Note(Excess::kFiles);
  } else {
    facts_.Advise("Stacks end, unnamed, at one of its files: " + std::string(problem.message()) +
                  ".");
  }
  return std::move(loaded.mapping);
}

void MappingTracker::Add(Mapping mapping, Moment when) {
  const bool is_known = space_.Holds(mapping);
  if (mapping.holds_generated_code()) {
    if (!is_known) move_checks_.NoteGeneratedMapping(when.latest);
  } else if (is_known && when.exact() &&
             space_.PieceAt(mapping.range.start, when.latest - kRepeatTime) != nullptr) {
    space_.NoteRecycled(mapping.range);
  }
  if (is_known || HasRoom()) {
    space_.Map(std::move(mapping), TimeOfChange(when.earliest));
  } else {
    space_.Unmap(mapping.range, TimeOfChange(when.earliest));
    quota_->Drop(&Drops::process_records);
    quota_->Note(Excess::kMappings);
    needs_repair_ = true;
  }
  lease_.Set(space_.bytes());
}

absl::StatusOr<std::vector<MapsEntry>> MappingTracker::ReadList() {
  const ChargeScope charge(quota_, Work::kEvents);
  const StallWatch watch;
  const Process* process = program_.OpenAccess().process.get();
  if (process == nullptr) {
    return watch.stalled() ? Stalled("the process") : absl::NotFoundError("the process has exited");
  }
  absl::StatusOr<std::vector<MapsEntry>> entries = process->Maps();
  if (absl::IsPermissionDenied(entries.status())) return TargetRefusal(*process, EACCES);
  return entries;
}

absl::Status MappingTracker::Reread(absl::FunctionRef<void(const MapsEntry&, Moment)> map) {
  move_checks_.NoteCheck(services_.clock.Now());
  const absl::StatusOr<std::vector<MapsEntry>> entries = ReadList();
  needs_repair_ = absl::IsDeadlineExceeded(entries.status());
  RETURN_IF_ERROR(entries.status());

  const ChargeScope charge(quota_, Work::kEvents);
  const MonoTime now = services_.clock.Now();
  // Nothing announces an unmapping, so a long life can fill the space with what is gone.
  if (!HasRoom()) {
    std::vector<AddressRange> ranges;
    for (const MapsEntry& entry : *entries) {
      if (entry.executable) ranges.push_back(entry.range);
    }
    space_.UnmapAllBut(ranges, TimeOfChange({}));
    lease_.Set(space_.bytes());
  }
  const ProcessMemory memory(facts_.pid, services_.host.memory());
  const std::vector<AddressRange> stale = FindStalePieces(space_, *entries, memory);
  for (const AddressRange range : stale) {
    space_.NoteStale(range.start);
    space_.Unmap(range, TimeOfChange({}));
  }
  // Samples from before this read may still be on their way.
  if (!stale.empty()) space_.NoteLostRecords(TimeOfChange({}));
  bool is_whole = !entries->empty();
  for (const MapsEntry& entry : *entries) {
    if (entry.executable ? IsCopyOfFile(space_, entry, memory) : !IsSdkMapping(entry)) continue;
    map(entry, {.latest = now});
    if (!charge.ShouldYield()) continue;
    needs_repair_ = true;
    is_whole = false;
    break;
  }
  for (const AddressRange range : stale) space_.NoteRecycled(range);
  if (is_whole) space_.NoteChecked(now);
  return absl::OkStatus();
}

void MappingTracker::ForgetBefore(MonoTime time) {
  space_.ForgetBefore(time);
  lease_.Set(space_.bytes());
}

void MappingTracker::ReviewFiles(Duration cpu_time) {
  if (!files_.needs_review(cpu_time) ||
      quota_->Debt(Work::kEvents, services_.clock.Now()) > Duration()) {
    return;
  }
  const ChargeScope charge(quota_, Work::kEvents);
  if (const ProcDir* dir = program_.OpenAccess().proc_dir()) {
    files_.Review(*dir, cpu_time, services_.exit_alarm);
  }
}

void MappingTracker::End(MonoTime time) {
  space_.UnmapAll(TimeOfChange(time));
  lease_.Set(space_.bytes());
  files_ = {};
}

// Events and /proc tell of changes out of order. None may reach back to a sample that was unwound
// before it, so that a fetch names each frame by the very mapping that the unwinder saw.
MonoTime MappingTracker::TimeOfChange(MonoTime earliest) {
  last_change_ = std::max(last_change_, earliest);
  if (facts_.last_sample >= last_change_ && facts_.last_sample != MonoTime()) {
    last_change_ = facts_.last_sample + Duration(1);
  }
  return last_change_;
}

bool MappingTracker::HasRoom() const {
  return space_.live_pieces() < AddressSpace::kMaxLivePieces &&
         quota_->HasRoom(Resource::kMappingBytes);
}

void MappingTracker::NoteOverBudget() {
  quota_->Drop(&Drops::process_records);
  quota_->Note(Excess::kEventTime);
  needs_repair_ = true;
}

}  // namespace profd
