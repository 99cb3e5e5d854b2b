#include "daemon/targets/target_table.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "daemon/targets/turn.h"

namespace profd {
namespace {

using State = TargetFacts::State;

// An attached process with no samples stays listed for this long after it ends.
constexpr auto kEmptyRootMemory = std::chrono::minutes(10);
// Nobody may be asking for them.
constexpr size_t kMostEndedSeries = 64;
constexpr size_t kMostExitedThreads = 16384;
constexpr size_t kUnwindBytesPerLane = size_t{32} << 20;
// Beyond this a target's own rings are left to overflow, which they count.
constexpr auto kMostDebtForPolling = std::chrono::milliseconds(250);

// Its last waits are stored a moment after its end.
bool IsWorthKeeping(const TargetFacts& facts, const Recorder& recorder) {
  const MonoTime oldest_sample = recorder.OldestSample(facts.series->key);
  if (facts.last_sample != MonoTime() && facts.last_sample >= oldest_sample &&
      (facts.watched.until > Now() - kSettlingTime || recorder.Holds(facts))) {
    return true;
  }
  return facts.pid == facts.root_pid && facts.state != State::kReplacedByExec &&
         facts.watched.until > std::max(oldest_sample, Now() - kEmptyRootMemory);
}

}  // namespace

void TargetTable::Drain(MonoTime until) {
  recorder_.walker().ExpireCode();
  services_.sampler.Drain(until, *this);
  drained_until_ = {drained_until_[1], until};
}

absl::StatusOr<Target*> TargetTable::Add(ProcDir dir, bool held, bool follow_children) {
  const pid_t pid = dir.pid();
  ASSIGN_OR_RETURN(Target* const target, AddRunning(std::move(dir), services_.shares.Create(),
                                                    nullptr, /*is_new=*/false));
  target->Pick();
  target->set_follows_children(follow_children);
  follows_any_ |= follow_children;
  if (held) held_.insert(pid);
  return target;
}

absl::StatusOr<Target*> TargetTable::AddOldChild(ProcDir dir, const Target& parent) {
  const std::string cgroup = Cgroup::Of(dir).path;
  const bool starts_series = !cgroup.empty() && cgroup != parent.facts().series->cgroup.path;
  return AddRunning(std::move(dir), starts_series ? services_.shares.Create() : parent.share(),
                    &parent, /*is_new=*/false);
}

absl::StatusOr<Target*> TargetTable::AddRunning(ProcDir dir, std::shared_ptr<Share> share,
                                                const Target* parent, bool is_new) {
  const pid_t pid = dir.pid();
  const Turn turn(share, Work::kEvents);
  auto target = std::make_unique<Target>(services_, std::move(share), std::move(dir), parent);
  const auto open_account = [&] {
    target->set_cpu_account(audit_.Open(pid, parent != nullptr ? parent->cpu_account() : nullptr,
                                        target->facts().watched.from, is_new));
  };
  open_account();
  const MonoTime opened_at = target->facts().watched.from;
  if (absl::Status status = target->StartWatching(); !status.ok()) {
    audit_.Close(pid, Now(), std::nullopt);
    target->End(State::kDetached, Now());
    return status;
  }
  if (target->facts().watched.from != opened_at) open_account();
  // No event will tell of an exit that came before the events began.
  const absl::StatusOr<ProcStatus> status = target->dir()->Status();
  if (!status.ok() || !status->has_memory) exits_.NoteLeaderless(pid);
  refused_.Remove(pid);
  return (running_[pid] = std::move(target)).get();
}

Target* TargetTable::Adopt(ProcDir dir) {
  const pid_t parent_pid = dir.Status().value_or(ProcStatus()).parent;
  if (refused_.Inherit(parent_pid, dir.pid())) return nullptr;
  const Target* parent = Find(parent_pid);
  if ((parent != nullptr && !parent->facts().follows_children) || dir.HasExited()) return nullptr;
  const std::shared_ptr<Share> share = parent != nullptr ? parent->share() : orphans_;
  if (!share->HasRoom(Resource::kProcesses)) {
    refused_.Add(dir.pid(), share);
    return nullptr;
  }
  if (share->IsInHaste(Now())) return nullptr;
  Settle();
  return AddRunning(std::move(dir), share, parent, /*is_new=*/parent != nullptr).value_or(nullptr);
}

void TargetTable::AdoptChildren(Target& parent) {
  for (const pid_t pid : parent.dir()->Children()) {
    if (running_.contains(pid) || refused_.Contains(pid)) continue;
    // The others are adopted at their first sample.
    const Turn turn(parent.share(), Work::kEvents);
    if (turn.is_in_haste()) return;
    std::optional<ProcDir> child = ProcDir::OpenIfProcess(pid);
    if (!child || child->StartTime() < parent.facts().watched.from) continue;
    if (Target* adopted = Adopt(*std::move(child))) AdoptChildren(*adopted);
  }
}

Target* TargetTable::Find(pid_t pid) {
  const auto found = running_.find(pid);
  return found == running_.end() ? nullptr : found->second.get();
}

Target* TargetTable::For(const EventOrigin& origin) {
  Target* target = Find(origin.pid);
  if (target == nullptr) return nullptr;
  active_ = unrest_ = true;
  Settle();
  return target;
}

void TargetTable::End(pid_t pid, State state, MonoTime time) {
  auto node = running_.extract(pid);
  if (node.empty()) return;
  exits_.Remove(pid);
  repairs_.Remove(pid);
  held_.erase(pid);
  Target& target = *node.mapped();
  const Turn turn(target.share(), Work::kEvents);
  allocations_.OnEnd(target);
  target.End(state, time);
  if (state != State::kReplacedByExec) {
    audit_.Close(pid, target.facts().watched.until, services_.sampler.TakeCpuTimeAtExit(pid));
  }
  if (state == State::kExited && pid == target.facts().series->pid &&
      ended_series_.size() < kMostEndedSeries) {
    ended_series_.push_back(target.facts().series);
  }
  if (IsWorthKeeping(target.facts(), recorder_)) {
    ended_.push_back(std::move(node.mapped()));
  } else {
    Forget(target);
  }
  active_ = has_any_ended_ = true;
}

void TargetTable::EndExited(pid_t pid) {
  // If it is not listed, those last events gave its id to a new process.
  if (const std::optional<MonoTime> time = exits_.ExitTime(pid)) End(pid, State::kExited, *time);
}

std::vector<pid_t> TargetTable::Members(pid_t root) const {
  std::vector<pid_t> members;
  for (const auto& [pid, target] : running_) {
    if (target->facts().root_pid == root) members.push_back(pid);
  }
  std::ranges::sort(members);
  return members;
}

std::vector<ProcessFamily> TargetTable::Families() {
  std::vector<ProcessFamily> families;
  absl::flat_hash_map<pid_t, size_t> by_root;
  for (const auto& [pid, target] : running_) {
    const pid_t root = target->facts().root_pid;
    const auto [index, is_new] = by_root.try_emplace(root, families.size());
    if (is_new) families.push_back({root, target->facts().follows_children});
    if (const ProcDir* dir = target->dir()) families[index->second].members.push_back(dir);
  }
  return families;
}

void TargetTable::ForEachStarted(absl::FunctionRef<void(Target&)> visit) {
  for (const auto& [pid, target] : running_) {
    if (!held_.contains(pid)) visit(*target);
  }
}

void TargetTable::ForEach(absl::FunctionRef<void(Target&)> visit) {
  for (const auto& target : ended_) visit(*target);
  for (const auto& [pid, target] : running_) visit(*target);
}

void TargetTable::FinishBatch(MonoTime until) {
  const MonoTime settled = Now() - kSettlingTime;
  for (; !exited_threads_.empty() &&
         (exited_threads_.front().time < settled || exited_threads_.size() > kMostExitedThreads);
       exited_threads_.pop_front()) {
    const EventOrigin& thread = exited_threads_.front();
    if (Target* target = Find(thread.pid)) target->ForgetThread(thread.tid);
  }
  unrest_ |= repairs_.Run(running_, std::bind_front(&TargetTable::Recheck, this));
  for (const auto& [pid, target] : running_) {
    if (target->needs_repair()) repairs_.Add(pid, until);
    if (!target->expects_sdk() && !allocations_.Concerns(*target)) continue;
    if (target->share()->Debt(Work::kSamples, until) > kMostDebtForPolling) continue;
    const Turn turn(target->share(), Work::kSamples);
    target->PollSdk();
    allocations_.CatchUp(*target, until);
  }
  recorder_.walker().ExpireCode();
  recorder_.walker().ForgetIdleThreads();
  services_.mappings.modules().FitUnwindTables(recorder_.lanes() * kUnwindBytesPerLane);
  if (std::exchange(has_any_ended_, false)) services_.mappings.modules().ReleaseUnused();
  if (std::exchange(active_, false) || unrest_) services_.code_maps.Reconsider();
}

void TargetTable::Recheck(Target& target, bool was_read) {
  if (!was_read || !target.dir()->Status().value_or(ProcStatus()).has_memory) {
    exits_.NoteLeaderless(target.facts().pid);
  }
  if (was_read && target.facts().follows_children) AdoptChildren(target);
}

void TargetTable::Forget(const Target& target) {
  target.cpu_account()->ForgetProgram();
  allocations_.Forget(target);
  recorder_.Forget(target.facts().key);
}

void TargetTable::ForgetUnneeded() {
  std::erase_if(ended_, [&](const auto& target) {
    if (IsWorthKeeping(target->facts(), recorder_)) return false;
    Forget(*target);
    return true;
  });
  for (const auto& [pid, target] : running_) {
    // Live blocks never age out, and need the code of their day.
    if (allocations_.HeapOf(*target) == nullptr)
      target->ForgetBefore(recorder_.OldestSample(target->facts().series->key));
    target->ReviewFiles();
  }
  services_.mappings.modules().ReleaseUnused();
  absl::flat_hash_set<SeriesKey> known;
  ForEach([&](Target& target) { known.insert(target.facts().series->key); });
  recorder_.KeepHistories(known);
  services_.shares.Review(Now());
}

void TargetTable::OnSample(const SampleEvent& sample) {
  ++offered_;
  const pid_t pid = sample.origin.pid;
  Target* target = Find(pid);
  if (target == nullptr) {
    // Only targets are sampled, so this is a child whose fork event was lost.
    if (follows_any_ && !refused_.Contains(pid)) {
      if (std::optional<ProcDir> dir = ProcDir::OpenIfProcess(pid)) target = Adopt(*std::move(dir));
    }
    if (refused_.DropSample(pid)) return;
  }
  active_ = true;
  // One from the attach itself is from before any profile's window.
  if (target == nullptr || held_.contains(pid) ||
      sample.origin.time < target->facts().watched.from) {
    ++untargeted_;
    return;
  }
  unrest_ |= target->runtime().view().evidence.ran_generated_code || target->expects_sdk() ||
             target->needs_repair();
  recorder_.Enqueue(*target, sample);
}

void TargetTable::OnMapping(const EventOrigin& origin, const MapsEntry& mapping) {
  Target* target = For(origin);
  if (target == nullptr) return;
  const Turn turn(target->share(), Work::kEvents);
  allocations_.CatchUp(*target, origin.time);
  target->Map(mapping, Moment::Exactly(origin.time), turn.is_in_haste());
}

void TargetTable::OnFork(const EventOrigin& parent, const EventOrigin& child) {
  const bool is_thread = child.pid == parent.pid;
  if (!is_thread) {
    // Two events may report one fork. Otherwise the id has been used again.
    if (const Target* known = For(child)) {
      if (known->facts().watched.from + std::chrono::milliseconds(1) > child.time) return;
      End(child.pid, State::kExited, child.time);
    }
    refused_.Remove(child.pid);
    if (refused_.Inherit(parent.pid, child.pid)) return;
  }
  Target* target = For(parent);
  if (target == nullptr) return;
  const Turn turn(target->share(), Work::kEvents);
  if (is_thread) return target->StartThread(parent.tid, child.tid);
  if (!target->facts().follows_children) return;
  if (!target->share()->HasRoom(Resource::kProcesses)) {
    return refused_.Add(child.pid, target->share());
  }
  std::unique_ptr<Target> forked = target->Fork(parent, child, turn.is_in_haste());
  forked->set_cpu_account(
      audit_.Open(child.pid, target->cpu_account(), child.time, /*is_new=*/true));
  running_[child.pid] = std::move(forked);
  ++forks_;
}

void TargetTable::OnExec(const EventOrigin& origin, std::string_view name) {
  Target* target = For(origin);
  if (target == nullptr) return;
  const Turn turn(target->share(), Work::kEvents);
  allocations_.CatchUp(*target, origin.time);
  std::unique_ptr<Target> next = target->Exec(origin.time, name, turn.is_in_haste());
  allocations_.OnExec(*target, *next);
  End(origin.pid, State::kReplacedByExec, origin.time);
  running_[origin.pid] = std::move(next);
}

// The kernel announces a loss only once there is room again, which may be one drain late.
void TargetTable::OnEventsMissed() {
  repairs_.NoteMissedEvents();
  ForEach([&](Target& target) {
    if (target.facts().watched.until > drained_until_[0])
      target.space().NoteLostRecords(drained_until_[0]);
  });
}

void TargetTable::OnThreadName(const EventOrigin& origin, std::string_view name) {
  if (Target* target = For(origin)) target->NameThread(origin.tid, name);
}

void TargetTable::OnThreadExit(const EventOrigin& origin) {
  if (origin.tid == origin.pid) refused_.Remove(origin.pid);
  if (For(origin) == nullptr) return;
  if (origin.tid == origin.pid) return exits_.NoteLeaderless(origin.pid, origin.time);
  exited_threads_.push_back(origin);
  exits_.NoteThreadExit(origin.pid);
}

}  // namespace profd
