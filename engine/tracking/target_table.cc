#include "engine/tracking/target_table.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "engine/quota/charge_scope.h"

namespace profd {
namespace {

using State = TargetFacts::State;

// An attached process with no samples stays listed for this long after it ends.
constexpr auto kEmptyRootMemory = std::chrono::minutes(10);
// Nobody may be asking for them.
constexpr size_t kMaxEndedGroups = 64;
constexpr size_t kMaxExitedThreads = 16384;
// With those that are followed, these leave room in the BPF filter.
constexpr size_t kMaxRefused = 16384;
constexpr size_t kUnwindBytesPerWorker = size_t{32} << 20;
// Beyond this a target's own rings are left to overflow, which they count.
constexpr auto kMaxDebtForPolling = std::chrono::milliseconds(250);

}  // namespace

// Its last waits are stored a moment after its end.
bool TargetTable::IsWorthKeeping(const TargetFacts& facts) const {
  const MonoTime oldest_sample = recorder_.OldestSample(facts.group->key);
  if (facts.last_sample != MonoTime() && facts.last_sample >= oldest_sample &&
      (facts.watched.until > clock_.Now() - kSettlingTime || recorder_.Holds(facts))) {
    return true;
  }
  return facts.pid == facts.root_pid && facts.state != State::kReplacedByExec &&
         facts.watched.until > std::max(oldest_sample, clock_.Now() - kEmptyRootMemory);
}

void TargetTable::Update() {
  const MonoTime until = clock_.Now();
  Drain(until);
  if (const std::vector<pid_t> exited = exits_.Exited(running_); !exited.empty()) {
    Drain(clock_.Now());
    for (const pid_t pid : exited) {
      // If it is not listed, those last events gave its id to a new process.
      if (const auto time = exits_.ExitTime(pid)) End(pid, State::kExited, *time);
    }
  }
  FinishBatch(until);
}

void TargetTable::Drain(MonoTime until) {
  thread_.Check();
  recorder_.walker().ExpireCode();
  services_.sampler.Drain(until, *this);
  drained_until_ = {drained_until_[1], until};
}

absl::StatusOr<Target*> TargetTable::Add(const std::shared_ptr<const Process>& process, bool held,
                                         bool follow_children) {
  const pid_t pid = process->pid();
  ASSIGN_OR_RETURN(Target* const target,
                   AddRunning(process, services_.quotas.Create(), nullptr, /*is_new=*/false));
  target->facts().is_picked = true;
  target->facts().follows_children = follow_children;
  follows_any_ |= follow_children;
  if (held) held_.insert(pid);
  for (TargetObserver* observer : observers_) observer->OnStart(*target, nullptr);
  return target;
}

absl::StatusOr<Target*> TargetTable::AddOldChild(const std::shared_ptr<const Process>& process,
                                                 const Target& parent) {
  const std::string cgroup = host().CgroupOf(*process).path;
  const bool starts_group = !cgroup.empty() && cgroup != parent.facts().group->cgroup.path;
  ASSIGN_OR_RETURN(Target* const target,
                   AddRunning(process, starts_group ? services_.quotas.Create() : parent.quota(),
                              &parent, /*is_new=*/false));
  for (TargetObserver* observer : observers_) observer->OnStart(*target, &parent);
  return target;
}

absl::StatusOr<Target*> TargetTable::AddRunning(const std::shared_ptr<const Process>& process,
                                                std::shared_ptr<Quota> quota, const Target* parent,
                                                bool is_new) {
  const pid_t pid = process->pid();
  const ChargeScope charge(quota, Work::kEvents);
  auto target = std::make_unique<Target>(services_, std::move(quota), process, parent);
  const auto open_account = [&] {
    target->set_cpu_account(audit_.Open(pid, parent != nullptr ? parent->cpu_account() : nullptr,
                                        target->facts().watched.from, is_new));
  };
  open_account();
  const MonoTime opened_at = target->facts().watched.from;
  if (absl::Status status = target->StartWatching(); !status.ok()) {
    audit_.Close(pid, clock_.Now(), std::nullopt);
    target->End(State::kDetached, clock_.Now());
    return status;
  }
  if (target->facts().watched.from != opened_at) open_account();
  // No event will tell of an exit that came before the events began.
  const absl::StatusOr<ProcStatus> status = target->OpenProcess()->Status();
  if (!status.ok() || !status->has_memory) exits_.NoteLeaderless(pid);
  refused_.erase(pid);
  return (running_[pid] = std::move(target)).get();
}

Target* TargetTable::Adopt(const std::shared_ptr<const Process>& process) {
  const pid_t parent_pid = process->Status().value_or(ProcStatus()).parent;
  if (InheritRefusal(parent_pid, process->pid())) return nullptr;
  const Target* parent = Find(parent_pid);
  if ((parent != nullptr && !parent->facts().follows_children) || process->HasExited())
    return nullptr;
  const std::shared_ptr<Quota> quota = parent != nullptr ? parent->quota() : orphans_;
  if (!quota->HasRoom(Resource::kProcesses)) {
    Refuse(process->pid(), quota);
    return nullptr;
  }
  if (quota->IsOverBudget(clock_.Now())) return nullptr;
  Flush();
  Target* target =
      AddRunning(process, quota, parent, /*is_new=*/parent != nullptr).value_or(nullptr);
  if (target == nullptr) return nullptr;
  for (TargetObserver* observer : observers_) observer->OnStart(*target, parent);
  return target;
}

void TargetTable::AdoptChildren(Target& parent) {
  for (const pid_t pid : parent.OpenProcess()->Children()) {
    if (running_.contains(pid) || refused_.contains(pid)) continue;
    // The others are adopted at their first sample.
    const ChargeScope charge(parent.quota(), Work::kEvents);
    if (charge.is_over_budget()) return;
    const std::shared_ptr<const Process> child = host().OpenIfProcess(pid);
    if (!child || child->StartTime() < parent.facts().watched.from) continue;
    if (Target* adopted = Adopt(child)) AdoptChildren(*adopted);
  }
}

void TargetTable::Refuse(pid_t pid, std::shared_ptr<Quota> quota) {
  quota->Note(Excess::kProcesses);
  if (refused_.size() >= kMaxRefused) {
    for (const auto& [unfollowed, its_quota] : refused_) services_.sampler.Release(unfollowed);
    refused_.clear();
  }
  refused_[pid] = std::move(quota);
}

bool TargetTable::InheritRefusal(pid_t parent, pid_t child) {
  const auto refused = refused_.find(parent);
  if (refused == refused_.end()) return false;
  Refuse(child, refused->second);
  return true;
}

Target* TargetTable::Find(pid_t pid) {
  thread_.Check();
  const auto found = running_.find(pid);
  return found == running_.end() ? nullptr : found->second.get();
}

Target* TargetTable::For(const EventOrigin& origin) {
  Target* target = Find(origin.pid);
  if (target == nullptr) return nullptr;
  active_ = needs_fast_polling_ = true;
  Flush();
  return target;
}

void TargetTable::End(pid_t pid, State state, MonoTime time) {
  auto node = running_.extract(pid);
  if (node.empty()) return;
  exits_.Remove(pid);
  repairs_.Remove(pid);
  held_.erase(pid);
  Target& target = *node.mapped();
  const ChargeScope charge(target.quota(), Work::kEvents);
  for (TargetObserver* observer : observers_) observer->OnEnd(target);
  target.End(state, time);
  if (state != State::kReplacedByExec) {
    audit_.Close(pid, target.facts().watched.until, services_.sampler.TakeCpuTimeAtExit(pid));
  }
  if (state == State::kExited && pid == target.facts().group->pid &&
      ended_groups_.size() < kMaxEndedGroups) {
    ended_groups_.push_back(target.facts().group);
  }
  if (IsWorthKeeping(target.facts())) {
    ended_.push_back(std::move(node.mapped()));
  } else {
    Forget(target);
  }
  active_ = has_any_ended_ = true;
}

std::vector<pid_t> TargetTable::Members(pid_t root) const {
  std::vector<pid_t> members;
  for (const auto& [pid, target] : running_) {
    if (target->facts().root_pid == root) members.push_back(pid);
  }
  std::ranges::sort(members);
  return members;
}

std::vector<ProcessFamily> TargetTable::OpenFamilies() {
  std::vector<ProcessFamily> families;
  absl::flat_hash_map<pid_t, size_t> by_root;
  for (const auto& [pid, target] : running_) {
    const pid_t root = target->facts().root_pid;
    const auto [index, is_new] = by_root.try_emplace(root, families.size());
    if (is_new) families.push_back({root, target->facts().follows_children});
    if (const Process* member = target->OpenProcess())
      families[index->second].members.push_back(member);
  }
  return families;
}

void TargetTable::ForEachStarted(absl::FunctionRef<void(Target&)> visit) {
  for (const auto& [pid, target] : running_) {
    if (!held_.contains(pid)) visit(*target);
  }
}

void TargetTable::ForEach(absl::FunctionRef<void(Target&)> visit) {
  thread_.Check();
  for (const auto& target : ended_) visit(*target);
  for (const auto& [pid, target] : running_) visit(*target);
}

void TargetTable::FinishBatch(MonoTime until) {
  const MonoTime settled = clock_.Now() - kSettlingTime;
  for (; !exited_threads_.empty() &&
         (exited_threads_.front().time < settled || exited_threads_.size() > kMaxExitedThreads);
       exited_threads_.pop_front()) {
    const EventOrigin& thread = exited_threads_.front();
    if (Target* target = Find(thread.pid)) target->ForgetThread(thread.tid);
  }
  needs_fast_polling_ |= repairs_.Run(running_, std::bind_front(&TargetTable::Recheck, this));
  for (const auto& [pid, target] : running_) {
    if (target->mappings().needs_repair()) repairs_.Add(pid, until);
    const auto needs_it = [&it = *target](TargetObserver* observer) {
      return observer->NeedsCatchUp(it);
    };
    if (!target->sdk().in_use() && std::ranges::none_of(observers_, needs_it)) continue;
    if (target->quota()->Debt(Work::kSamples, until) > kMaxDebtForPolling) continue;
    const ChargeScope charge(target->quota(), Work::kSamples);
    target->sdk().Poll();
    CatchUp(*target, until);
  }
  recorder_.walker().ExpireCode();
  recorder_.walker().ForgetIdleThreads();
  services_.mappings.modules().FitUnwindTables(recorder_.workers() * kUnwindBytesPerWorker);
  if (std::exchange(has_any_ended_, false)) services_.mappings.modules().ReleaseUnused();
  if (std::exchange(active_, false) || needs_fast_polling_) services_.code_maps.Reconsider();
  if (std::exchange(needs_fast_polling_, false)) last_change_ = until;
}

void TargetTable::CatchUp(Target& target, MonoTime until) {
  for (TargetObserver* observer : observers_) observer->CatchUp(target, until);
}

void TargetTable::Recheck(Target& target, bool was_read) {
  if (!was_read || !target.OpenProcess()->Status().value_or(ProcStatus()).has_memory) {
    exits_.NoteLeaderless(target.facts().pid);
  }
  if (was_read && target.facts().follows_children) AdoptChildren(target);
}

void TargetTable::Forget(const Target& target) {
  target.cpu_account()->ForgetProgram();
  for (TargetObserver* observer : observers_) observer->OnForget(target);
  recorder_.Forget(target.facts().key);
}

void TargetTable::ForgetUnneeded() {
  std::erase_if(ended_, [&](const auto& target) {
    if (IsWorthKeeping(target->facts())) return false;
    Forget(*target);
    return true;
  });
  for (const auto& [pid, target] : running_) {
    const auto needs_old_code = [&it = *target](TargetObserver* observer) {
      return observer->KeepsOldStacks(it);
    };
    if (std::ranges::none_of(observers_, needs_old_code)) {
      const MonoTime oldest = recorder_.OldestSample(target->facts().group->key);
      target->mappings().ForgetBefore(oldest);
      target->code()->ForgetBefore(oldest);
    }
    target->mappings().ReviewFiles(target->cpu_account()->cpu_time());
  }
  services_.mappings.modules().ReleaseUnused();
  absl::flat_hash_set<GroupKey> known;
  ForEach([&](Target& target) { known.insert(target.facts().group->key); });
  recorder_.KeepHistories(known);
  services_.quotas.Review(clock_.Now());
}

void TargetTable::OnSample(const SampleEvent& sample) {
  ++offered_;
  const pid_t pid = sample.origin.pid;
  Target* target = Find(pid);
  if (target == nullptr) {
    // Only targets are sampled, so this is a child whose fork event was lost.
    if (follows_any_ && !refused_.contains(pid)) {
      if (const auto process = host().OpenIfProcess(pid)) target = Adopt(process);
    }
    if (const auto refused = refused_.find(pid); refused != refused_.end()) {
      return refused->second->Drop(&Drops::over_limit);
    }
  }
  active_ = true;
  // One from the attach itself is from before any profile's window.
  if (target == nullptr || held_.contains(pid) ||
      sample.origin.time < target->facts().watched.from) {
    ++untargeted_;
    return;
  }
  needs_fast_polling_ |= target->runtime().ran_generated_code() || target->sdk().in_use() ||
                         target->mappings().needs_repair();
  recorder_.Enqueue(*target, sample);
}

void TargetTable::OnMapping(const EventOrigin& origin, const MapsEntry& mapping) {
  Target* target = For(origin);
  if (target == nullptr) return;
  const ChargeScope charge(target->quota(), Work::kEvents);
  CatchUp(*target, origin.time);
  target->Map(mapping, Moment::Exactly(origin.time), charge.is_over_budget());
}

void TargetTable::OnFork(const EventOrigin& parent, const EventOrigin& child) {
  const bool is_thread = child.pid == parent.pid;
  if (!is_thread) {
    // Two events may report one fork. Otherwise the id has been used again.
    if (const Target* known = For(child)) {
      if (known->facts().watched.from + std::chrono::milliseconds(1) > child.time) return;
      End(child.pid, State::kExited, child.time);
    }
    refused_.erase(child.pid);
    if (InheritRefusal(parent.pid, child.pid)) return;
  }
  Target* target = For(parent);
  if (target == nullptr) return;
  const ChargeScope charge(target->quota(), Work::kEvents);
  if (is_thread) return target->StartThread(parent.tid, child.tid);
  if (!target->facts().follows_children) return;
  if (!target->quota()->HasRoom(Resource::kProcesses)) {
    return Refuse(child.pid, target->quota());
  }
  std::unique_ptr<Target> forked = target->Fork(parent, child, charge.is_over_budget());
  forked->set_cpu_account(
      audit_.Open(child.pid, target->cpu_account(), child.time, /*is_new=*/true));
  Target& started = *(running_[child.pid] = std::move(forked));
  for (TargetObserver* observer : observers_) observer->OnStart(started, target);
  ++forks_;
}

void TargetTable::OnExec(const EventOrigin& origin, std::string_view name) {
  Target* target = For(origin);
  if (target == nullptr) return;
  const ChargeScope charge(target->quota(), Work::kEvents);
  CatchUp(*target, origin.time);
  std::unique_ptr<Target> next = target->Exec(origin.time, name, charge.is_over_budget());
  for (TargetObserver* observer : observers_) observer->OnExec(*target, *next);
  End(origin.pid, State::kReplacedByExec, origin.time);
  running_[origin.pid] = std::move(next);
}

// The kernel announces a loss only once there is room again, which may be one drain late.
void TargetTable::OnEventsMissed() {
  repairs_.NoteMissedEvents();
  ForEach([&](Target& target) {
    if (target.facts().watched.until > drained_until_[0])
      target.mappings().space().NoteLostRecords(drained_until_[0]);
  });
}

void TargetTable::OnThreadName(const EventOrigin& origin, std::string_view name) {
  if (Target* target = For(origin)) target->threads().SetName(origin.tid, name);
}

void TargetTable::OnThreadExit(const EventOrigin& origin) {
  if (origin.tid == origin.pid) refused_.erase(origin.pid);
  if (For(origin) == nullptr) return;
  if (origin.tid == origin.pid) return exits_.NoteLeaderless(origin.pid, origin.time);
  exited_threads_.push_back(origin);
  exits_.NoteThreadExit(origin.pid);
}

}  // namespace profd
