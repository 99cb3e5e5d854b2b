#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <vector>

#include "engine/record/copy_size.h"
#include "engine/record/unwind_worker.h"
#include "symbolizer/unwind/stack_continuer.h"

namespace profd {

// Walks the stacks of targets, with what each has published, and continues those that are deeper
// than a copy. Owned by the ingest thread, but for the other workers' calls of UnwindAll.
class StackWalker {
 public:
  StackWalker(const Host& host, size_t depth, bool continues)
      : host_(host), depth_(depth), continues_(continues) {
    AddWorkers(1);
  }

  // Replaces `frames` with the machine's and an interpreter's. See WalkedStack for `probe`.
  Walk UnwindWhole(Target& target, const ThreadState& state, Bytes probe, MonoTime time,
                   std::vector<VirtualAddress>& frames, WalkOptions options = {});

  void UnwindAll(size_t worker, std::span<QueuedSample> samples) {
    workers_[worker].UnwindAll(samples, depth_);
  }
  // What only the ingest thread can add to such a walk. Returns whether the stack was continued.
  bool Finish(QueuedSample& queued);

  // For these, no other worker may be at work. The first makes sure of `count` in all.
  void AddWorkers(size_t count);
  void ExpireCode();
  void ForgetIdleThreads();

  // Whether stacks are being continued, which needs each sample to be taken in at once.
  bool is_continuing(MonoTime now, Duration period) const;

  CopySize& copy_size() { return copy_size_; }
  size_t depth() const { return depth_; }
  void set_depth(size_t depth) { depth_ = depth; }

 private:
  Walk Unwind(Target& target, const ThreadState& state, MonoTime time,
              std::vector<VirtualAddress>& frames, const WalkOptions& options);
  bool FinishMachineFrames(QueuedSample& queued);
  // Walks again if the leaf's code, as the walk saw it, was not that of the sample's time.
  void AllowForReplacedLeaf(Target& target, const ThreadState& state, MonoTime time,
                            std::vector<VirtualAddress>& frames, const WalkOptions& options,
                            Walk& walk);

  const Host& host_;
  size_t depth_;
  const bool continues_;
  std::deque<UnwindWorker> workers_;
  CopySize copy_size_{host_.clock().Now()};
  // For the threads that have lately been too deep.
  absl::flat_hash_map<std::pair<ProcessKey, pid_t>, StackContinuer> deep_threads_;
  std::vector<uint8_t> live_stack_;
  std::vector<VirtualAddress> stack_pointers_;
  MonoTime last_deep_sample_;
  // Those that have followed one another closely, up to that one.
  int64_t deep_samples_in_spell_ = 0;
};

}  // namespace profd
