#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <vector>

#include "symbolizer/unwind/unwinder.h"

namespace profd {

// Checks the first step of a finished walk. In generated code that step rests on instructions which
// were read after the sample, and which may since have been replaced. For one thread at a time.
class LeafCheck {
 public:
  // A walk of at least two frames, with what it was made from.
  struct Subject {
    const ThreadState& state;
    CodeLayout& layout;
    const GeneratedCode& code;
    // Where the walk has the leaf return to.
    VirtualAddress return_address = 0;
  };

  // False if the leaf's caller is in doubt, so that the stack must end at the leaf.
  bool IsCallerSound(const Subject& walk);

  // Some generated code calls a stub to build its frame. Until the stub has done so, a walk passes
  // over the function. This is the stub's return address, if the walk has left it out.
  std::optional<VirtualAddress> SkippedReturnAddress(const Subject& walk);

  // To be called when time may pass before the next walk.
  void FinishBatch() { ++batch_; }

 private:
  // What has been seen of the code at one address.
  struct SeenCode {
    uint64_t batch = 0;
    std::array<uint8_t, 32> bytes{};
    // An earlier batch saw the same bytes, so they were there at the time of this batch's samples.
    bool is_confirmed = false;
    // Filled in when it is first needed.
    std::optional<bool> jumps_within_frame;
  };
  using Place = std::pair<uint64_t, VirtualAddress>;

  SeenCode& Look(const GeneratedCode& code, VirtualAddress pc);
  bool JumpsWithinFrame(const GeneratedCode& code, VirtualAddress pc);

  absl::flat_hash_map<Place, SeenCode> seen_;
  // A runtime's stubs never change, so each address is read once.
  absl::flat_hash_map<Place, std::optional<Register>> popped_;
  uint64_t batch_ = 1;
};

}  // namespace profd
