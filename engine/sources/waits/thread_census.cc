#include "engine/sources/waits/thread_census.h"

#include "collector/threads/trace_refusal.h"
#include "engine/quota/charge_scope.h"

namespace profd {
namespace {

constexpr auto kLongestStep = std::chrono::milliseconds(10);

}  // namespace

ThreadCensus::ThreadCensus(const SourceContext& context, const Scope& scope, WaitUnwinder& unwinder)
    : targets_(context.targets),
      recorder_(context.recorder),
      unwinder_(unwinder),
      clock_(context.thread.clock()) {
  recorder_.AddListener(*this);
  targets_.ForEachStarted([&](Target& target) {
    const ProcDir* dir = scope.Takes(target) ? target.OpenAccess().proc_dir() : nullptr;
    if (dir == nullptr) return;
    Member& process = processes_[target.facts().pid] = {
        target.facts(), std::make_shared<const ProcDir>(*dir), CheckMayReadThreads(*dir)};
    if (process.facts.command_line.empty()) process.facts.command_line = process.dir->CommandLine();
    for (const pid_t tid : process.dir->Threads()) process.threads[tid];
  });
}

ThreadCensus::Progress ThreadCensus::Advance() {
  const MonoTime deadline = clock_.Now() + kLongestStep;
  bool is_done = true;
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) {
      if (!thread.is_final && std::pair(pid, tid) > resume_after_) {
        Look(process, tid, thread);
        if (clock_.Now() > deadline) {
          resume_after_ = {pid, tid};
          return Progress::kUnreadThreads;
        }
      }
      is_done &= thread.is_final;
    }
  }
  resume_after_ = {};
  return is_done ? Progress::kDone : Progress::kAwaitingSamples;
}

void ThreadCensus::Look(const Member& process, pid_t tid, Thread& thread) {
  ThreadFiles files(*process.dir, tid);
  Target* target = targets_.Find(process.facts.pid);
  std::optional<ChargeScope> charge;
  if (target != nullptr) charge.emplace(target->quota(), Work::kWaits);
  const SchedulerCounts counts = files.Counts().value_or(SchedulerCounts());
  const std::optional<ThreadStat> stat =
      files.Guarded([](ThreadFiles& it) { return it.Stat(); }).value_or(std::nullopt);
  if (stat) thread.name = stat->name;
  if (!stat || stat->has_exited() || target == nullptr ||
      target->facts().key != process.facts.key) {
    if (!thread.seen) thread.state = 'X';
    thread.is_final = true;
    return;
  }
  if (stat->state == 'R') return;
  if (!process.refusal.ok()) {
    if (!thread.seen) thread.state = stat->state;
    thread.is_final = true;
    return;
  }
  size_t stack_bytes = WaitUnwinder::kFirstStackBytes;
  std::optional<WaitUnwinder::Wait> wait =
      unwinder_.Look(*target, files, counts, stack_bytes).value_or(std::nullopt);
  if (!wait) return;
  thread.state = stat->state;
  thread.seen = std::move(wait->snapshot);
  // Otherwise it has run meanwhile, and the state may be that of another wait.
  thread.is_final = wait->counts.turns == counts.turns;
}

void ThreadCensus::OnCpuSample(Target& target, const NewSample& sample) {
  const auto process = processes_.find(target.facts().pid);
  if (process == processes_.end() || process->second.facts.key != target.facts().key) return;
  const auto found = process->second.threads.find(sample.context.tid);
  if (found == process->second.threads.end() || sample.time < started_) return;
  Thread& thread = found->second;
  if (thread.is_final) return;
  thread = {.name = sample.context.thread_name,
            .seen = ThreadSnapshotOf(sample),
            // A later sample may be continued, or get a larger copy.
            .is_final = sample.end != WalkEnd::kCopyLimit};
}

}  // namespace profd
