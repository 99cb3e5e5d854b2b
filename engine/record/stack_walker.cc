#include "engine/record/stack_walker.h"

#include "collector/proc/process_memory.h"

namespace profd {
namespace {

constexpr auto kDeepThreadMemory = std::chrono::minutes(1);
constexpr Duration kLongestPause = std::chrono::milliseconds(30);
constexpr size_t kMaxDeepThreads = 1024;

}  // namespace

Walk StackWalker::Unwind(Target& target, const ThreadState& state, MonoTime time,
                         std::vector<VirtualAddress>& frames, const WalkOptions& options) {
  Walk walk =
      workers_.front().Unwind(WalkedProgram::Of(target), state, time, depth_, frames, options);
  AllowForReplacedLeaf(target, state, time, frames, options, walk);
  return walk;
}

Walk StackWalker::UnwindWhole(Target& target, const ThreadState& state, Bytes probe, MonoTime time,
                              std::vector<VirtualAddress>& frames, WalkOptions options) {
  if (target.runtime().needs_stack_pointers()) options.stack_pointers = &stack_pointers_;
  Walk walk = Unwind(target, state, time, frames, options);
  target.runtime().AmendStack({time, probe, frames, stack_pointers_, walk.end, depth_});
  return walk;
}

// The SDK is asked after the code was read, so it knows of any change that the read saw.
void StackWalker::AllowForReplacedLeaf(Target& target, const ThreadState& state, MonoTime time,
                                       std::vector<VirtualAddress>& frames,
                                       const WalkOptions& options, Walk& walk) {
  SdkFollower* sdk = target.sdk().follower();
  if (sdk == nullptr) return;
  const AddressRange replaced = sdk->ReplacedCodeAt(state.registers[kProgramCounter], time);
  if (replaced.empty()) return;
  walk = workers_.front().Unwind(WalkedProgram::Of(target), state, time, depth_, frames, options,
                                 replaced);
}

bool StackWalker::Finish(QueuedSample& queued) {
  const bool continued = FinishMachineFrames(queued);
  queued.target->runtime().AmendStack({queued.event.origin.time, queued.event.probe, queued.frames,
                                       queued.stack_pointers, queued.walk.end, depth_});
  return continued;
}

bool StackWalker::FinishMachineFrames(QueuedSample& queued) {
  Target& target = *queued.target;
  const SampleEvent& sample = queued.event;
  const MonoTime time = sample.origin.time;
  AllowForReplacedLeaf(target, sample.state, time, queued.frames, queued.options(), queued.walk);
  if (queued.frames.size() == 1) {
    target.mappings().NoteLoneLeaf(sample.state.registers[kProgramCounter]);
  }
  const bool left_the_copy = queued.walk.end == WalkEnd::kCopyLimit;
  copy_size_.NoteWalk(queued.walk.stack_bytes, left_the_copy && sample.state.stack_cut);
  if (!continues_ || (!left_the_copy && deep_threads_.empty())) return false;

  const std::pair key(target.facts().key, sample.origin.tid);
  if (!left_the_copy) {
    const auto thread = deep_threads_.find(key);
    if (thread != deep_threads_.end()) thread->second.NoteWhole(queued.frames);
    return false;
  }
  // Inside exec or exit, and at a page that the thread has yet to touch, the kernel copies nothing.
  if (sample.state.stack.empty()) return false;
  if (time - last_deep_sample_ > kLongestPause + sample.period) deep_samples_in_spell_ = 0;
  ++deep_samples_in_spell_;
  last_deep_sample_ = time;
  if (deep_threads_.size() >= kMaxDeepThreads && !deep_threads_.contains(key))
    deep_threads_.clear();
  const auto walk = [&](const ThreadState& state, Chain& chain) {
    return Unwind(target, state, time, chain.frames, {.stack_pointers = &chain.stack_pointers}).end;
  };
  const ProcessMemory memory(sample.origin.tid, host_.memory());
  StackContinuer& continuer = deep_threads_[key];
  const std::optional<WalkEnd> end = continuer.Continue(
      sample.state, time, {memory, host_.clock().Now(), live_stack_}, walk, queued.frames);
  if (end && queued.program.needs_stack_pointers)
    queued.stack_pointers = continuer.stack_pointers();
  queued.walk.end = end.value_or(queued.walk.end);
  return end.has_value();
}

void StackWalker::AddWorkers(size_t count) {
  while (workers_.size() < count) workers_.emplace_back(host_, workers_.size());
}

void StackWalker::ExpireCode() {
  for (UnwindWorker& worker : workers_) worker.ExpireCode();
}

void StackWalker::ForgetIdleThreads() {
  if (deep_threads_.empty()) return;
  const MonoTime old = host_.clock().Now() - kDeepThreadMemory;
  absl::erase_if(deep_threads_, [&](const auto& it) { return it.second.last_read() < old; });
  if (deep_threads_.empty()) live_stack_ = std::vector<uint8_t>();
}

// A stray deep sample is not worth many wakeups, but a long spell should outlast a preemption.
bool StackWalker::is_continuing(MonoTime now, Duration period) const {
  return now - last_deep_sample_ <
         2 * period + std::min(deep_samples_in_spell_ / 2 * period, kLongestPause);
}

}  // namespace profd
