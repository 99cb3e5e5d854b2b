#include "engine/sources/waits/wait_unwinder.h"

#include <algorithm>

#include "arch/machine.h"
#include "profile/tags.h"

namespace profd {
namespace {

constexpr size_t kMaxStackBytes = size_t{8} << 20;
constexpr size_t kMaxCertainStacks = 100'000;

std::string_view TagOf(Target& target, const BlockedThread& thread) {
  if (thread.system_call != "futex") return kBlockedTag;
  const VirtualAddress futex = thread.state.registers[kSystemCallArguments[0]];
  const std::string_view tag = target.runtime().TagOfFutex(futex);
  return tag.empty() ? kBlockedTag : tag;
}

}  // namespace

absl::StatusOr<std::optional<WaitUnwinder::Wait>> WaitUnwinder::Look(Target& target,
                                                                     ThreadFiles& thread,
                                                                     SchedulerCounts counts,
                                                                     size_t& stack_bytes) {
  std::optional<Wait> wait;
  for (;; stack_bytes *= 4) {
    ASSIGN_OR_RETURN(const std::optional<BlockedThread> blocked,
                     reader_.Read(thread, counts, stack_bytes));
    if (!blocked) return wait;
    wait = {Unwind(target, thread, *blocked), counts = blocked->counts};
    const bool needs_more = wait->snapshot.end == WalkEnd::kCopyLimit && blocked->state.stack_cut &&
                            blocked->is_certain;
    if (!needs_more || stack_bytes >= kMaxStackBytes) return wait;
  }
}

ThreadSnapshot WaitUnwinder::Unwind(Target& target, ThreadFiles& files,
                                    const BlockedThread& thread) {
  const pid_t tid = files.tid();
  ThreadSnapshot seen{.context = target.threads().FindOrRead(tid),
                      .time = clock_.Now(),
                      .frames = {StoredFrame::Marker::kNoUserStack}};
  target.Tag(seen.context, {.origin = {target.facts().pid, tid, seen.time}});
  // A runtime may know the name better than the kernel.
  target.threads().FindOrRead(tid).thread_name = seen.context.thread_name;
  seen.context.state = RunState::kBlocked;
  seen.context.vm_tag = TagOf(target, thread);
  seen.context.vm_entry = thread.system_call;

  Walk walk;
  bool is_certain = thread.is_certain;
  if (StoredFrame::IsUserAddress(thread.state.registers[kProgramCounter])) {
    std::vector<uint8_t> probe;
    if (is_certain) probe = target.runtime().ProbeBlocked(tid);
    // An interpreter's frames are exact only if the thread has slept through their reading too.
    if (!probe.empty() && files.Counts() != thread.counts) is_certain = false;
    std::vector<VirtualAddress> addresses;
    walk = recorder_.walker().UnwindWhole(target, thread.state, probe, seen.time, addresses,
                                          {.known_registers = thread.known_registers});
    seen.frames.assign(addresses.begin(), addresses.end());
  }
  seen.end = walk.end;
  if (!Trusts(is_certain, seen)) {
    seen.frames.resize(1);
    seen.end = WalkEnd::kCopyLimit;
  }
  target.NoteSample(seen.time, walk.passed_generated_code);
  if (seen.frames.size() + thread.kernel_stack.size() > recorder_.depth()) return seen;
  seen.frames.insert(seen.frames.begin(), thread.kernel_stack.size(), StoredFrame());
  std::ranges::transform(thread.kernel_stack, seen.frames.begin(), [&](const std::string& name) {
    return recorder_.kernel_frames()->Intern(name);
  });
  return seen;
}

// A wait of microseconds is often over before its copy is. Tearing does not by chance make a stack
// that the process is known to wait in.
bool WaitUnwinder::Trusts(bool is_certain, const ThreadSnapshot& seen) {
  const size_t hash = absl::HashOf(seen.context.process, seen.frames);
  if (!is_certain) return certain_stacks_.contains(hash);
  if (certain_stacks_.size() >= kMaxCertainStacks) certain_stacks_.clear();
  certain_stacks_.insert(hash);
  return true;
}

ThreadSnapshot ThreadSnapshotOf(const NewSample& sample) {
  return {sample.context,
          sample.time,
          {sample.frames.begin(), sample.frames.end()},
          sample.end,
          sample.continued};
}

}  // namespace profd
