#include "collector/ptrace/polled_process.h"

#include <algorithm>

#include "collector/proc/cpu_clock.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// Threads that have not run for this long take turns, about this many in each round.
constexpr auto kQuietTime = milliseconds(100);
constexpr size_t kQuietThreadsPerRound = 32;
// One stack stands for no more. The rest counts as unsampled.
constexpr int kMaxPeriodsPerCopy = 100;
// How long a thread is left alone after it was seen in a call that a stop could cut short.
constexpr auto kSparedTime = std::chrono::seconds(1);
constexpr auto kSurveyInterval = milliseconds(5);
constexpr auto kSurveyIntervalWhileIdle = milliseconds(100);

void AnnounceExit(EventQueue& events, const EventOrigin& thread) {
  events.Announce(thread.time, [=](EventSink& sink) { sink.OnThreadExit(thread); });
}

}  // namespace

std::optional<bool> PolledProcess::Thread::CatchUp() {
  const std::optional<SchedulerCounts> now = files.Counts();
  if (!now) return std::nullopt;
  credit += std::max(now->running - counts.running, Duration());
  return std::exchange(counts, *now) != *now;
}

std::unique_ptr<PolledProcess> PolledProcess::Start(pid_t pid, pid_t parent, EventQueue& events) {
  absl::StatusOr<ProcDir> dir = ProcDir::Open(pid);
  // A thread may have the id by now.
  if (!dir.ok() || dir->pid() != pid) return nullptr;
  std::unique_ptr<PolledProcess> process(new PolledProcess(*std::move(dir), events));
  const std::optional<ThreadStat> stat = process->first_thread_.Stat();
  if (!stat || process->dir_.HasExited()) return nullptr;
  process->parent_ = stat->parent;
  process->subject_.is_own_child = stat->parent == getpid();
  process->subject_.confined = process->dir_.Status().value_or(ProcStatus()).has_seccomp_filter;
  process->ListThreads(/*count_their_past=*/parent != 0);
  if (parent != 0) {
    process->changes_.StartForked(parent, *stat);
    return process;
  }
  process->changes_.StartAttached(*stat);
  process->MeasureCpuTime(*stat);
  process->children_time_taken_ = process->children_time_;
  return process;
}

void PolledProcess::ListThreads(bool count_their_past) {
  threads_changed_ = false;
  const MonoTime now = Now();
  absl::btree_map<pid_t, Thread> listed;
  for (const pid_t tid : dir_.Threads()) {
    if (auto known = threads_.extract(tid)) {
      listed.insert(std::move(known));
      continue;
    }
    Thread thread{.files = {dir_, tid}, .last_ran = now};
    if (!count_their_past) thread.counts = thread.files.Counts().value_or(SchedulerCounts());
    listed.emplace(tid, std::move(thread));
  }
  for (const auto& [tid, thread] : threads_) {
    if (tid != dir_.pid()) AnnounceExit(events_, {dir_.pid(), tid, now});
  }
  threads_ = std::move(listed);
}

void PolledProcess::Sample(Tracer& tracer, const SamplerConfig& config) {
  if (threads_changed_ || dir_.ThreadCount() != threads_.size()) ListThreads(true);
  const MonoTime now = Now();
  const size_t stride = 1 + threads_.size() / kQuietThreadsPerRound;
  size_t turn = ++round_;
  for (auto& [tid, thread] : threads_) {
    if (++turn % stride != 0 && now - thread.last_ran > kQuietTime) continue;
    const std::optional<bool> has_run = thread.CatchUp();
    threads_changed_ |= !has_run.has_value();
    if (has_run != true) continue;
    last_ran_ = thread.last_ran = now;
    SampleThread(thread, tracer, config);
  }
}

void PolledProcess::SampleThread(Thread& thread, Tracer& tracer, const SamplerConfig& config) {
  thread.credit = std::min(thread.credit, kMaxPeriodsPerCopy * config.period);
  subject_.tid = thread.files.tid();
  const bool is_spared = Now() < thread.spared_until;
  if (is_spared) thread.credit = {};
  // Nothing slow may come between this look and the stop.
  const absl::StatusOr<std::optional<WaitPoint>> wait = thread.files.Wait();
  if (!wait.ok() || wait->has_value() || is_spared) {
    if (wait.ok() && *wait && CanBeCutShort(**wait)) thread.spared_until = Now() + kSparedTime;
    NoticeChanges(thread, Now());
    return;
  }
  const std::optional<Tracer::Copy> copy = tracer.Take(subject_, config.stack_copy_bytes);
  if (!copy) return;
  // The stop has made the scheduler bring the thread's time up to date.
  const uint64_t turns = thread.counts.turns;
  thread.CatchUp();
  // If it is back on a CPU already, that must not pass for a turn that was seen.
  if (thread.counts.turns != turns) --thread.counts.turns;
  if (!NoticeChanges(thread, copy->time) || copy->thread.was_waiting()) return;

  const int count = (thread.credit + config.period / 2) / config.period;
  if (count <= 0) return;
  changes_.NoticeMappings(copy->time, copy->state.registers[kProgramCounter]);
  SampleEvent sample{.origin = {dir_.pid(), subject_.tid, copy->time},
                     .period = config.period,
                     .in_kernel = copy->thread.call().has_value(),
                     .has_state = copy->thread.is_64_bit()};
  if (sample.has_state) sample.state = copy->state;
  events_.AddSamples(sample, count);
  thread.credit -= count * config.period;
}

bool PolledProcess::NoticeChanges(Thread& thread, MonoTime time) {
  const std::optional<ThreadStat> stat = thread.files.Stat();
  if (!stat || changes_.NoticeExec(*stat, time)) return false;
  // Code cannot run from a new mapping without a page fault.
  if (std::exchange(thread.page_faults, stat->page_faults) != stat->page_faults) {
    changes_.SuspectMappings();
  }
  if (std::exchange(thread.name, stat->name) != stat->name) {
    const EventOrigin origin{dir_.pid(), thread.files.tid(), time};
    events_.Announce(
        time, [origin, name = stat->name](EventSink& sink) { sink.OnThreadName(origin, name); });
  }
  return true;
}

std::vector<pid_t> PolledProcess::Survey(bool follow_children) {
  changes_.NoticeMappings(Now());
  std::vector<pid_t> children;
  const bool is_idle = last_ran_ < surveyed_ && !threads_changed_;
  if (!survey_pace_.due() || (is_idle && Now() - surveyed_ < kSurveyIntervalWhileIdle)) return {};
  survey_pace_.Run(kSurveyInterval, [&] {
    SurveyNow();
    if (follow_children && !is_idle) children = changes_.NewChildren();
  });
  return children;
}

void PolledProcess::SurveyNow() {
  surveyed_ = Now();
  const std::optional<ThreadStat> stat = first_thread_.Stat();
  if (stat) {
    parent_ = stat->parent;
    MeasureCpuTime(*stat);
  }
  if ((!stat || stat->has_exited()) && dir_.HasExited()) {
    has_exited_ = true;
    return AnnounceExit(events_, {dir_.pid(), dir_.pid(), Now()});
  }
  subject_.confined = subject_.confined || dir_.Status().value_or(ProcStatus()).has_seccomp_filter;
}

void PolledProcess::NoticeIfReaped() {
  if (!has_exited_ && !ProcessCpuTime(dir_.pid())) SurveyNow();
}

void PolledProcess::MeasureCpuTime(const ThreadStat& stat) {
  own_time_ = std::max(own_time_, ProcessCpuTime(dir_.pid()).value_or(Duration()));
  children_time_ = std::max(children_time_, stat.children_time);
}

}  // namespace profd
