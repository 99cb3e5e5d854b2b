#include "daemon/targets/stack_walker.h"

#include "collector/proc/process_memory.h"

namespace profd {
namespace {

constexpr auto kDeepThreadMemory = std::chrono::minutes(1);
constexpr Duration kLongestPause = std::chrono::milliseconds(30);
constexpr size_t kMostDeepThreads = 1024;

}  // namespace

Walk StackWalker::Unwind(Target& target, const ThreadState& state, MonoTime time,
                         std::vector<VirtualAddress>& frames, const WalkOptions& options) {
  const ProcessMemory memory(target.facts().pid);
  GeneratedCode generated{.memory = memory,
                          .program = target.facts().key,
                          .time = time,
                          .published = target.code().get(),
                          .keeps_frame_pointers = target.runtime().keeps_frame_pointers()};
  if (SdkFollower* sdk = target.sdk()) {
    generated.replaced_leaf = sdk->ReplacedCodeAt(state.registers[kProgramCounter], time);
    // ReplacedCodeAt speaks of this very instant, so an earlier look at the code will not do.
    if (sdk->has_published_code()) unwinder_.FinishBatch();
  }
  return unwinder_.Unwind(state, target.space(), generated, depth_, frames, options);
}

StackWalker::Result StackWalker::UnwindSample(Target& target, const SampleEvent& sample,
                                              std::vector<VirtualAddress>& frames) {
  const MonoTime time = sample.origin.time;
  Result result{Unwind(target, sample.state, time, frames)};
  const bool left_the_copy = result.walk.end == WalkEnd::kCopyLimit;
  copy_size_.NoteWalk(result.walk.stack_bytes, left_the_copy && sample.state.stack_cut);
  if (!continues_ || (!left_the_copy && deep_threads_.empty())) return result;

  const std::pair key(target.facts().key, sample.origin.tid);
  if (!left_the_copy) {
    const auto thread = deep_threads_.find(key);
    if (thread != deep_threads_.end()) thread->second.NoteWhole(frames);
    return result;
  }
  // Inside exec or exit, and at a page that the thread has yet to touch, the kernel copies nothing.
  if (sample.state.stack.empty()) return result;
  if (time - last_deep_sample_ > kLongestPause + sample.period) deep_samples_in_spell_ = 0;
  ++deep_samples_in_spell_;
  last_deep_sample_ = time;
  if (deep_threads_.size() >= kMostDeepThreads && !deep_threads_.contains(key))
    deep_threads_.clear();
  const auto walk = [&](const ThreadState& state, Chain& chain) {
    return Unwind(target, state, time, chain.frames, {.stack_pointers = &chain.stack_pointers}).end;
  };
  const ProcessMemory memory(sample.origin.tid);
  if (const std::optional<WalkEnd> end = deep_threads_[key].Continue(
          sample.state, time, {memory, Now(), live_stack_}, walk, frames)) {
    result.walk.end = *end;
    result.continued = true;
  }
  return result;
}

void StackWalker::FinishBatch() {
  unwinder_.FinishBatch();
  if (deep_threads_.empty()) return;
  const MonoTime old = Now() - kDeepThreadMemory;
  absl::erase_if(deep_threads_, [&](const auto& it) { return it.second.last_read() < old; });
  if (deep_threads_.empty()) live_stack_ = std::vector<uint8_t>();
}

// A stray deep sample is not worth many wakeups, but a long spell should outlast a preemption.
bool StackWalker::is_continuing(MonoTime now, Duration period) const {
  return now - last_deep_sample_ <
         2 * period + std::min(deep_samples_in_spell_ / 2 * period, kLongestPause);
}

}  // namespace profd
