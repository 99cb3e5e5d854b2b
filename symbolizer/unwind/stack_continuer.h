#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "base/memory_reader.h"
#include "base/thread_state.h"

namespace profd {

// The frames of a walk, leaf first, and the stack pointer of each.
struct Chain {
  std::vector<VirtualAddress> frames;
  std::vector<VirtualAddress> stack_pointers;
};

// Continues one thread's stacks beyond the kernel's copy, from reads of the live stack.
//
// A later read alone proves little: another caller may have built the same recursion since. So the
// outer frames are given to a sample only if the read holds the sample's own return addresses where
// the two overlap, and a run of reads from before the sample to after it all found those frames.
// Reads come as often as samples, so a caller that could hide between two is soon caught by one.
// Owned by the ingest thread.
class StackContinuer {
 public:
  using Walker = absl::FunctionRef<WalkEnd(const ThreadState&, Chain&)>;

  struct Live {
    const MemoryReader& memory;
    MonoTime now;
    // Working space, which threads may share.
    std::vector<uint8_t>& buffer;
  };

  // For a sample whose walk left its copy. If it can be continued, this replaces `frames` and
  // returns how the longer walk ended. Samples come in time order.
  std::optional<WalkEnd> Continue(const ThreadState& state, MonoTime time, const Live& live,
                                  Walker walk, std::vector<VirtualAddress>& frames);

  // For the thread's other samples. One under other callers shows that the deep ones had returned.
  void NoteWhole(std::span<const VirtualAddress> frames);

  // Those of the frames that Continue has just given.
  const std::vector<VirtualAddress>& stack_pointers() const { return chain_.stack_pointers; }
  MonoTime last_read() const { return last_read_; }

 private:
  // Sets `own_frames` to how many of the chain's frames lie in the copy.
  std::optional<WalkEnd> Read(const ThreadState& state, const Live& live, Walker walk, Chain& chain,
                              size_t& own_frames);
  // Returns whether the last read had the same frames from `first` outwards.
  bool Compare(const Chain& chain, size_t first);
  bool Supports(MonoTime time, MonoTime now) const;

  size_t read_bytes_ = size_t{128} << 10;
  // From the last read. Those from `first_outer_` on lay beyond the copy.
  Chain chain_;
  size_t first_outer_ = 0;
  MonoTime last_read_;
  // The last read before the samples that are now coming in.
  MonoTime read_before_;
  // The run of reads that agree. Those for one batch of samples count as one.
  MonoTime run_start_;
  int run_length_ = 0;
  bool callers_have_changed_ = false;
  bool callers_change_fast_ = false;
};

}  // namespace profd
