#pragma once

#include <optional>
#include <vector>

#include "base/thread_state.h"
#include "symbolizer/unwind/frame.h"
#include "symbolizer/unwind/generated_rules.h"
#include "symbolizer/unwind/unwind_table.h"

namespace profd {

// What the unwinder needs to know of an executable mapping.
struct CodeSpan {
  AddressRange range;
  // Null unless it maps an ELF file that could be read.
  UnwindTable* table = nullptr;
  // Subtracted from an address, these give the ELF file's own address, and the offset in the file.
  uint64_t address_bias = 0;
  uint64_t offset_bias = 0;
  // It maps a file that could not be read. Compiled code rarely keeps frame pointers, so a step
  // through it would skip frames.
  bool opaque = false;
  // It holds profd's own code, which has no tables, and a frame pointer wherever it makes a call.
  bool is_heap_hook = false;

  bool is_generated() const { return table == nullptr && !opaque && !is_heap_hook; }
};

// The executable memory of a process, at the time of a sample.
class CodeLayout {
 public:
  virtual ~CodeLayout() = default;
  virtual std::optional<CodeSpan> SpanAt(VirtualAddress address) = 0;
};

struct Walk {
  WalkEnd end = WalkEnd::kNoUserStack;
  // Whether any frame lay in executable memory that maps no file.
  bool passed_generated_code = false;
  // How much of the copy it needed.
  uint64_t stack_bytes = 0;
};

struct WalkOptions {
  // As for Frame. An unknown frame pointer is worked out from the code of the frame that needs it.
  uint32_t known_registers = Frame::kAllRegisters;
  // If set, it is replaced with each frame's stack pointer.
  std::vector<VirtualAddress>* stack_pointers = nullptr;
};

// Walks copied stacks. It decides frame by frame: by unwind tables where they cover the address,
// then by the program's FrameStepper, and otherwise by the instructions and the frame pointer.
// Every frame but the leaf lies in executable memory, and a walk is complete only if it ends in a
// frame known to be the first.
// A walk that has cost 10 ms ends as if it had found no rule. For one thread at a time.
class Unwinder {
 public:
  // Replaces `frames` with at most `depth` addresses to look up, leaf first: a program counter, or
  // a return address minus one. A FrameStepper may put something else in the place of one.
  Walk Unwind(const ThreadState& state, CodeLayout& layout, const GeneratedCode& generated,
              size_t depth, std::vector<VirtualAddress>& frames, const WalkOptions& options = {});

  // To be called when time may pass before the next walk.
  void FinishBatch() { generated_rules_.FinishBatch(); }

 private:
  class Walker;

  GeneratedRules generated_rules_;
};

}  // namespace profd
