#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>

#include "arch/frame_scan.h"
#include "arch/unwind_rule.h"
#include "base/memory_reader.h"
#include "symbolizer/jit/code_timeline.h"
#include "symbolizer/unwind/frame_stepper.h"

namespace profd {

// What is known of a program's generated code at the time of a sample.
struct GeneratedCode {
  // Where its instructions are read, as they are now.
  const MemoryReader& memory;
  // Tells programs apart.
  uint64_t program = 0;
  MonoTime time;
  // What its runtime has published. May be null.
  const CodeTimeline* published = nullptr;
  bool keeps_frame_pointers = true;
  // If the leaf's function is known to have left memory since, this is where it was.
  AddressRange replaced_leaf;
  // Asked before any rule. May be null.
  FrameStepper* stepper = nullptr;
  // As in LateMemory.
  MonoTime read_after;
};

// The rules for code that no file holds. The instructions are believed first, because runtimes
// publish blanket tables that are wrong in prologues; then those tables; then the frame pointer, if
// the runtime keeps one. For one thread at a time.
class GeneratedRules {
 public:
  // Whether every such frame's rule is the frame pointer's, without a look at its code.
  static bool AssumesFrame(const GeneratedCode& code, FrameSite site) {
    return site == FrameSite::kAfterCall && code.keeps_frame_pointers &&
           (code.published == nullptr || !code.published->has_unwind_tables());
  }

  // `address` is the one to look up: after a call, the return address minus one.
  Rule RuleAt(const GeneratedCode& code, VirtualAddress address, FrameSite site);
  // For a frame that was interrupted in a hook, as ScanHookForRule.
  Rule RuleInHook(const GeneratedCode& code, VirtualAddress pc, RuleInFile rule_in_file);
  // Once the process has gone, the answer is yes: executable memory is all the evidence there is.
  bool FollowsCall(const GeneratedCode& code, VirtualAddress return_address);

  // A batch of samples is unwound at once, so one look at an address serves all of it. This makes
  // the next question about each address check that its code is still the same.
  void FinishBatch() { ++batch_; }

 private:
  struct Known {
    uint64_t batch = 0;
    // While these are unchanged, the address is taken to hold the code that was scanned.
    std::array<uint8_t, 32> first_bytes{};
    bool was_read = false;
    // Each is filled in when it is first needed. The rules are by FrameSite.
    std::array<std::optional<Rule>, 2> scanned;
    std::optional<Rule> published;
    std::optional<bool> follows_call;
  };

  Known& Recall(const GeneratedCode& code, VirtualAddress instruction);

  absl::flat_hash_map<std::pair<uint64_t, VirtualAddress>, Known> known_;
  uint64_t batch_ = 1;
};

}  // namespace profd
