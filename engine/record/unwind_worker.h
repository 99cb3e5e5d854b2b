#pragma once

#include <random>
#include <span>
#include <vector>

#include "collector/proc/code_blocks.h"
#include "engine/tracking/target.h"
#include "symbolizer/leaf/leaf_check.h"

namespace profd {

// What a walk needs of a target. Another thread may use it until the target's next event.
struct WalkedProgram {
  static WalkedProgram Of(Target& target);

  pid_t pid = 0;
  ProcessKey key{};
  AddressSpace* space = nullptr;
  const CodeTimeline* code = nullptr;
  Quota* quota = nullptr;
  FrameStepper* stepper = nullptr;
  bool keeps_frame_pointers = true;
  bool runs_generated_code = false;
  bool has_out_of_line_prologue = false;
  bool needs_stack_pointers = false;
};

// A CPU sample between its ring and the store.
struct QueuedSample {
  // For the ingest thread alone.
  Target* target = nullptr;
  WalkedProgram program;
  SampleEvent event;
  bool has_user_stack = false;

  // How many samples it stands for. 0 if it was passed over.
  uint32_t stride = 0;
  Walk walk;
  // What its walk took, and has yet to be charged.
  Duration cost{};
  std::vector<VirtualAddress> frames;
  // Of those frames, if the program needs them.
  std::vector<VirtualAddress> stack_pointers;
  // What `event.probe` points to.
  std::vector<uint8_t> probe;

  WalkOptions options() {
    return {.stack_pointers = program.needs_stack_pointers ? &stack_pointers : nullptr};
  }
};

// One thread's means of walking stacks.
class UnwindWorker {
 public:
  UnwindWorker(const Host& host, size_t number)
      : number_(number),
        clock_(host.clock()),
        code_(host.memory()),
        random_(ToNanos(clock_.Now()) + number) {}

  // It replaces `frames`. See GeneratedCode for `replaced_leaf`.
  Walk Unwind(const WalkedProgram& program, const ThreadState& state, MonoTime time, size_t depth,
              std::vector<VirtualAddress>& frames, const WalkOptions& options = {},
              AddressRange replaced_leaf = {});
  // Walks those that their shares can afford. Which they are depends on chance and on earlier
  // samples alone, so the strides make up for the rest without bias.
  void UnwindAll(std::span<QueuedSample> samples, size_t depth);

  // Later walks see generated code as it is from now on.
  void ExpireCode();

 private:
  void ExpectLeaves(std::span<const QueuedSample> samples);
  // The part of its copy that a walk is likely to need.
  Bytes LikelyPart(const QueuedSample& sample) const;
  void PrefetchStack(const QueuedSample& sample) const;
  void PrefetchRules(const QueuedSample& sample) const;

  const size_t number_;
  WorkClock clock_;
  Unwinder unwinder_;
  LeafCheck leaf_check_;
  CodeBlocks code_;
  MonoTime code_expired_;
  std::mt19937 random_;
  // What lay beyond the last frame of the latest whole walk: the environment, or a thread's
  // variables.
  size_t unneeded_bytes_ = 0;
};

}  // namespace profd
