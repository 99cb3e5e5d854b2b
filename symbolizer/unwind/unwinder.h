#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <vector>

#include "base/memory_reader.h"
#include "base/thread_state.h"
#include "symbolizer/unwind/frame.h"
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
};

// The executable memory of a process, at the time of a sample.
class CodeLayout {
 public:
  virtual ~CodeLayout() = default;
  virtual std::optional<CodeSpan> SpanAt(VirtualAddress address) = 0;
};

// Walks copied stacks. It decides frame by frame: by unwind tables where they cover the address,
// and otherwise by the instructions and the frame pointer. Every frame but the leaf lies in
// executable memory, and a walk is complete only if it ends in a frame known to be the first.
// Owned by the ingest thread.
class Unwinder {
 public:
  // Replaces `frames` with at most `depth` addresses to look up, leaf first: a program counter, or
  // a return address minus one. `memory` is read only for the instructions of generated code.
  // If the leaf's function is known to have left that memory since, `replaced_leaf` is where it
  // was.
  WalkEnd Walk(const ThreadState& state, CodeLayout& layout, const MemoryReader& memory,
               size_t depth, std::vector<VirtualAddress>& frames, AddressRange replaced_leaf = {});

 private:
  class Walker;

  // The first bytes of code stand witness that an address still holds what was scanned.
  struct ScannedCode {
    std::array<uint8_t, 32> bytes{};
    Rule rule;
  };

  Rule RuleForGeneratedCode(const MemoryReader& memory, VirtualAddress pc);

  absl::flat_hash_map<VirtualAddress, ScannedCode> scanned_;
};

}  // namespace profd
