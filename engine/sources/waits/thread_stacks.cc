#include "engine/sources/waits/thread_stacks.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "engine/query/advice.h"
#include "engine/query/naming/build_profile.h"
#include "engine/sources/waits/thread_census.h"

namespace profd {
namespace {

using Progress = ThreadCensus::Progress;

constexpr auto kTimeout = std::chrono::milliseconds(500);
constexpr auto kRetryInterval = std::chrono::milliseconds(2);

const char* StateName(char letter) {
  switch (letter) {
    case 'R':
      return "running";
    case 'D':
      return "uninterruptible";
    case 'T':
      return "stopped";
    case 't':
      return "traced";
    case 'X':
      return "exited";
    default:
      return "sleeping";
  }
}

void Describe(const ThreadCensus::Member& process, v1::ProcessStacks& out) {
  out.set_pid(process.facts.pid);
  out.set_name(ValidUtf8(process.facts.name));
  out.set_command_line(ValidUtf8(process.facts.command_line));
  uint64_t unsampled = 0;
  for (const auto& [tid, thread] : process.threads) {
    v1::ThreadStack& stack = *out.add_threads();
    stack.set_tid(tid);
    stack.set_name(ValidUtf8(thread.name));
    stack.set_state(StateName(thread.state));
    stack.set_walk_end(v1::WALK_END_NO_USER_STACK);
    unsampled += !thread.seen && thread.state == 'R';
    if (thread.seen && thread.seen->context.state == RunState::kBlocked) {
      stack.set_system_call(thread.seen->context.vm_entry);
    }
  }
  if (!process.refusal.ok()) {
    out.add_notes(ValidUtf8(
        "Only running threads are seen: " + std::string(process.refusal.message()) + "."));
  }
  if (unsampled > 0) {
    out.add_notes(
        CountOf(unsampled, "running thread") + " gave no sample within " +
        FormatDuration(kTimeout) +
        ". Try again, with a shorter --period, or with profd run as root if they are busy "
        "in the kernel.");
  }
}

absl::StatusOr<ThreadStacks> Conclude(const ThreadCensus& census, const Scope& scope,
                                      const SourceContext& context) {
  ThreadStacks stacks{.capture = {.kernel_frames = context.recorder.kernel_frames()}};
  // A process may have left the caller's reach meanwhile.
  absl::flat_hash_set<pid_t> shown;
  context.targets.ForEach([&](Target& target) {
    const auto process = census.processes().find(target.facts().pid);
    if (process == census.processes().end() || process->second.facts.key != target.facts().key ||
        !scope.Reaches(target)) {
      return;
    }
    shown.insert(process->first);
    stacks.capture.targets.push_back(target.View());
  });
  for (const pid_t pid : scope.pids()) {
    if (shown.contains(pid)) continue;
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, " is not a running target. Add it with `profctl attach ", pid, "`"));
  }
  std::vector<const ThreadSnapshot*> snapshots;
  absl::Status refusal;
  for (const auto& [pid, process] : census.processes()) {
    if (!shown.contains(pid)) continue;
    Describe(process, *stacks.response.add_processes());
    refusal.Update(process.refusal);
    for (const auto& [tid, thread] : process.threads) {
      if (thread.seen) snapshots.push_back(&*thread.seen);
    }
  }
  if (snapshots.empty()) RETURN_IF_ERROR(refusal);
  std::ranges::sort(snapshots, {}, &ThreadSnapshot::time);
  SegmentWriter writer;
  for (const ThreadSnapshot* seen : snapshots) {
    SampleContext weighted = seen->context;
    // A profile has no use for a sample without weight.
    weighted.period = Duration(1);
    writer.Add({.context = weighted,
                .time = seen->time,
                .frames = seen->frames,
                .end = seen->end,
                .continued = seen->continued});
  }
  stacks.capture.take_samples = [segment = std::make_shared<const Segment>(writer.segment())] {
    return Snapshot{segment};
  };
  return stacks;
}

void AddFrames(const v1::Profile& profile, uint32_t stack, v1::ThreadStack& out) {
  for (; stack != 0; stack = profile.stacks().callers(stack - 1)) {
    const v1::Location& location = profile.locations(profile.stacks().location(stack - 1));
    if (profile.codes(location.code()).invisible()) continue;
    for (const v1::SourceFrame& frame : location.frames()) {
      const v1::Function& function = profile.functions(frame.function());
      v1::StackEntry& entry = *out.add_frames();
      entry.set_function(function.name());
      entry.set_module(function.module());
      // Managed code may tell only where its function begins.
      entry.set_file(profile.files(frame.line() != 0 ? frame.file() : function.file()));
      entry.set_line(frame.line());
      entry.set_inlined(&frame != &*location.frames().rbegin());
    }
  }
}

}  // namespace

absl::StatusOr<ThreadStacks> FindThreadStacks(const SourceContext& context, WaitUnwinder& unwinder,
                                              const Scope& scope) {
  IngestThread& thread = context.thread;
  // It is made and destroyed on the ingest thread.
  std::unique_ptr<ThreadCensus> census =
      thread.Call([&] { return std::make_unique<ThreadCensus>(context, scope, unwinder); });
  const auto advance = [&] { return thread.Call([&] { return census->Advance(); }); };
  Progress progress = advance();
  while (progress == Progress::kUnreadThreads) progress = advance();
  for (const MonoTime deadline = context.Now() + kTimeout;
       progress != Progress::kDone && context.Now() < deadline;) {
    thread.clock().SleepFor(kRetryInterval);
    progress = advance();
  }
  return thread.Call([&] { return Conclude(*std::exchange(census, nullptr), scope, context); });
}

absl::StatusOr<v1::GetStacksResponse> NameThreadStacks(ThreadStacks stacks, const Memory& memory) {
  const std::vector<TargetView> targets = stacks.capture.targets;
  v1::Shape shape;
  shape.add_tries(v1::Shape::INCLUSIVE_CODE);
  ASSIGN_OR_RETURN(const v1::Profile profile,
                   BuildProfile(std::move(stacks.capture), memory, {}, shape));
  absl::flat_hash_map<pid_t, v1::ThreadStack*> threads;
  for (v1::ProcessStacks& process : *stacks.response.mutable_processes()) {
    for (v1::ThreadStack& thread : *process.mutable_threads()) threads[thread.tid()] = &thread;
    for (const TargetView& target : targets) {
      if (target.facts.pid != process.pid()) continue;
      for (const std::string& advice : AdviceOn(target)) process.add_notes(ValidUtf8(advice));
    }
  }
  const v1::Samples& samples = profile.samples();
  for (int i = 0; i < samples.stack_size(); ++i) {
    const v1::Context& context = profile.contexts(samples.context(i));
    v1::ThreadStack& thread = *threads.at(profile.threads(context.thread()).tid());
    thread.set_walk_end(samples.walk_end(i));
    thread.set_continued(!samples.continued().empty() && samples.continued(i));
    AddFrames(profile, samples.stack(i), thread);
  }
  return std::move(stacks.response);
}

}  // namespace profd
