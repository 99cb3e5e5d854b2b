#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "daemon/targets/copy_size.h"
#include "daemon/targets/target.h"
#include "symbolizer/unwind/stack_continuer.h"

namespace profd {

// Walks the stacks of targets, with what each has published, and continues those that are deeper
// than a copy. Owned by the ingest thread.
class StackWalker {
 public:
  struct Result {
    Walk walk;
    bool continued = false;
  };

  StackWalker(size_t depth, bool continues) : depth_(depth), continues_(continues) {}

  // These replace `frames`.
  Walk Unwind(Target& target, const ThreadState& state, MonoTime time,
              std::vector<VirtualAddress>& frames, const WalkOptions& options = {});
  Result UnwindSample(Target& target, const SampleEvent& sample,
                      std::vector<VirtualAddress>& frames);

  void FinishBatch();

  // Whether stacks are being continued, which needs each sample to be taken in at once.
  bool is_continuing(MonoTime now, Duration period) const;

  CopySize& copy_size() { return copy_size_; }
  size_t depth() const { return depth_; }
  void set_depth(size_t depth) { depth_ = depth; }

 private:
  size_t depth_;
  const bool continues_;
  Unwinder unwinder_;
  CopySize copy_size_{Now()};
  // For the threads that have lately been too deep.
  absl::flat_hash_map<std::pair<ProcessKey, pid_t>, StackContinuer> deep_threads_;
  std::vector<uint8_t> live_stack_;
  MonoTime last_deep_sample_;
  // Those that have followed one another closely, up to that one.
  int64_t deep_samples_in_spell_ = 0;
};

}  // namespace profd
