#include "daemon/targets/target_table.h"

#include <algorithm>

namespace profd {
namespace {

using State = TargetFacts::State;

// Far longer than an exit or an exec takes to finish.
constexpr auto kSettlingTime = std::chrono::seconds(2);
// An attached process with no samples stays listed for this long after it ends.
constexpr auto kEmptyRootMemory = std::chrono::minutes(10);
// Nobody may be asking for them.
constexpr size_t kMostEndedSeries = 64;

bool IsWorthKeeping(const TargetFacts& facts, MonoTime oldest_sample) {
  if (facts.last_sample != MonoTime() && facts.last_sample >= oldest_sample) return true;
  return facts.pid == facts.root_pid && facts.state != State::kReplacedByExec &&
         facts.watched.until > std::max(oldest_sample, Now() - kEmptyRootMemory);
}

}  // namespace

absl::StatusOr<Target*> TargetTable::Add(ProcDir dir, bool held) {
  const pid_t pid = dir.pid();
  ASSIGN_OR_RETURN(Target* const target, AddRunning(std::move(dir), pid));
  if (held) held_.insert(pid);
  return target;
}

absl::StatusOr<Target*> TargetTable::AddRunning(ProcDir dir, pid_t root) {
  const pid_t pid = dir.pid();
  auto target = std::make_unique<Target>(services_, std::move(dir), root);
  if (absl::Status status = target->StartWatching(); !status.ok()) {
    target->End(State::kDetached, Now());
    return status;
  }
  // No event will tell of an exit that came before the events began.
  const absl::StatusOr<ProcStatus> status = target->dir()->Status();
  if (!status.ok() || !status->has_memory) leaderless_[pid] = MonoTime::max();
  return (running_[pid] = std::move(target)).get();
}

Target* TargetTable::Adopt(pid_t pid, pid_t root) {
  absl::StatusOr<ProcDir> dir = ProcDir::Open(pid);
  if (!dir.ok() || dir->pid() != pid) return nullptr;
  return AddRunning(*std::move(dir), root).value_or(nullptr);
}

Target* TargetTable::Find(pid_t pid) {
  const auto found = running_.find(pid);
  return found == running_.end() ? nullptr : found->second.get();
}

Target* TargetTable::For(const EventOrigin& origin) {
  Target* target = Find(origin.pid);
  active_ |= target != nullptr;
  return target;
}

void TargetTable::End(pid_t pid, State state, MonoTime time) {
  auto node = running_.extract(pid);
  if (node.empty()) return;
  leaderless_.erase(pid);
  held_.erase(pid);
  Target& target = *node.mapped();
  allocations_.OnEnd(target);
  target.End(state, time);
  if (state == State::kExited && pid == target.facts().series->pid &&
      ended_series_.size() < kMostEndedSeries) {
    ended_series_.push_back(target.facts().series);
  }
  if (IsWorthKeeping(target.facts(), {})) {
    ended_.push_back(std::move(node.mapped()));
  } else {
    allocations_.Forget(target);
  }
  active_ = true;
}

std::vector<pid_t> TargetTable::Exited() {
  std::vector<pid_t> exited;
  for (const auto& [pid, since] : leaderless_) {
    Target& target = *running_.at(pid);
    if (target.dir() == nullptr || target.dir()->HasExited()) {
      exited.push_back(pid);
    } else if (Now() - kSettlingTime > since &&
               target.dir()->Status().value_or(ProcStatus()).has_memory) {
      target.Advise(
          "It is no longer sampled: the kernel removes per-thread events from a program that is "
          "setuid or has file capabilities. Run profd with sudo.");
    }
  }
  return exited;
}

void TargetTable::EndExited(pid_t pid) {
  // If it is not listed, those last events gave its id to a new process.
  const auto exit = leaderless_.find(pid);
  if (exit == leaderless_.end()) return;
  End(pid, State::kExited, std::min(exit->second, Now()));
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
    if (is_new) families.push_back({.root = root});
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

bool TargetTable::FinishBatch(MonoTime until) {
  const MonoTime settled = Now() - kSettlingTime;
  for (; !exited_threads_.empty() && exited_threads_.front().time < settled;
       exited_threads_.pop_front()) {
    const EventOrigin& thread = exited_threads_.front();
    if (Target* target = Find(thread.pid)) target->ForgetThread(thread.tid);
  }
  for (const auto& [pid, target] : running_) {
    target->PollSdk();
    allocations_.CatchUp(*target, until);
  }
  recorder_.FinishBatch();
  if (active_) services_.code_maps.Reconsider();
  return std::exchange(active_, false);
}

void TargetTable::ForgetUnneeded() {
  const auto oldest_sample = [&](const Target& target) {
    return recorder_.OldestSample(target.facts().series->key);
  };
  std::erase_if(ended_, [&](const auto& target) {
    if (IsWorthKeeping(target->facts(), oldest_sample(*target))) return false;
    allocations_.Forget(*target);
    return true;
  });
  for (const auto& [pid, target] : running_) {
    // Live blocks never age out, and need the code of their day.
    if (allocations_.HeapOf(*target) == nullptr) target->ForgetBefore(oldest_sample(*target));
  }
  absl::flat_hash_set<SeriesKey> known;
  ForEach([&](Target& target) { known.insert(target.facts().series->key); });
  recorder_.KeepHistories(known);
}

void TargetTable::OnSample(const SampleEvent& sample) {
  Target* target = For(sample.origin);
  // Only targets are sampled, so this is a child whose fork event was lost.
  if (target == nullptr && follow_children_) target = Adopt(sample.origin.pid, sample.origin.pid);
  if (target == nullptr || held_.contains(sample.origin.pid)) return;
  // From the attach itself, and so from before any profile's window.
  if (sample.origin.time < target->facts().watched.from) return;
  recorder_.Record(*target, sample);
}

void TargetTable::OnMapping(const EventOrigin& origin, const MapsEntry& mapping) {
  Target* target = For(origin);
  if (target == nullptr) return;
  allocations_.CatchUp(*target, origin.time);
  target->Map(mapping, Moment::Exactly(origin.time));
}

void TargetTable::OnFork(const EventOrigin& parent, const EventOrigin& child) {
  if (const Target* known = Find(child.pid); known != nullptr && child.pid != parent.pid) {
    // Two events may report one fork. Otherwise the id has been used again.
    if (known->facts().watched.from + std::chrono::milliseconds(1) > child.time) return;
    End(child.pid, State::kExited, child.time);
  }
  Target* target = For(parent);
  if (target == nullptr) return;
  if (child.pid == parent.pid) {
    target->StartThread(parent.tid, child.tid);
  } else if (follow_children_) {
    running_[child.pid] = target->Fork(parent, child);
    ++forks_;
  }
}

void TargetTable::OnExec(const EventOrigin& origin, std::string_view name) {
  Target* target = For(origin);
  if (target == nullptr) return;
  allocations_.CatchUp(*target, origin.time);
  std::unique_ptr<Target> next = target->Exec(origin.time, name);
  allocations_.OnExec(*target, *next);
  End(origin.pid, State::kReplacedByExec, origin.time);
  running_[origin.pid] = std::move(next);
}

void TargetTable::OnThreadName(const EventOrigin& origin, std::string_view name) {
  if (Target* target = For(origin)) target->NameThread(origin.tid, name);
}

void TargetTable::OnThreadExit(const EventOrigin& origin) {
  if (For(origin) == nullptr) return;
  if (origin.tid == origin.pid) {
    leaderless_[origin.pid] = origin.time;
  } else {
    exited_threads_.push_back(origin);
  }
}

void TargetTable::OnEventsMissed() {
  std::vector<Target*> unchecked;
  for (const auto& [pid, target] : running_) unchecked.push_back(target.get());
  while (!unchecked.empty()) {
    Target& target = *unchecked.back();
    unchecked.pop_back();
    leaderless_.try_emplace(target.facts().pid, MonoTime::max());
    if (!target.ReadProc().ok() || !follow_children_) continue;
    for (const pid_t pid : target.dir()->Children()) {
      const absl::StatusOr<ProcDir> child = ProcDir::Open(pid);
      if (running_.contains(pid) || !child.ok()) continue;
      if (child->StartTime() < target.facts().watched.from) continue;
      if (Target* adopted = Adopt(pid, target.facts().root_pid)) unchecked.push_back(adopted);
    }
  }
}

}  // namespace profd
