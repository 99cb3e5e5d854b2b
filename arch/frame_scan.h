#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

#include "arch/unwind_rule.h"
#include "base/memory_reader.h"

// What the unwinder learns from machine code. Each architecture has its own implementation.
namespace profd {

// Derives a rule for code without unwind tables, by following the instructions from `pc` until they
// show what the frame holds. A plain frame-pointer step would lose the caller in a prologue, in an
// epilogue, and in code that builds no frame. Where they show nothing, the rule is `otherwise`.
Rule ScanForRule(const MemoryReader& code, uint64_t pc, FrameSite site,
                 const Rule& otherwise = kFramePointerStep);

// The rule of a file for a frame that is interrupted at an address. Of kind kNone outside files.
using RuleInFile = absl::FunctionRef<Rule(uint64_t)>;

// As ScanForRule, for a frame that is interrupted in a hook. A hook may build a part of a
// function's frame and then jump into that function, whose own rule says the rest. Of kind kNone if
// the instructions show nothing.
Rule ScanHookForRule(const MemoryReader& code, uint64_t pc, RuleInFile rule_in_file);

// Whether the instruction before `address` is a call, as it is before a return address.
bool FollowsCall(const MemoryReader& code, uint64_t address);

// How far the stack pointer is below the frame pointer on reaching `pc`, in a function that has
// just set the frame pointer at `start`. Empty if that is not fixed, as after alloca.
std::optional<int32_t> DepthBelowFramePointer(const MemoryReader& code, uint64_t start,
                                              uint64_t pc);

// Derives a rule from the instructions that lead to `pc`, for a function whose epilogue is far off,
// or that never returns. Empty if it keeps a frame pointer, or its start cannot be found.
std::optional<Rule> RuleFromPrologue(const MemoryReader& code, uint64_t pc);

// Whether `address` holds the code that a signal handler returns to.
bool ReturnsFromSignal(const MemoryReader& code, uint64_t address);

// Whether this is the return address of a new thread's first call, in musl's clone.
bool EndsThread(const MemoryReader& code, uint64_t return_address);

// For one of libgcc's functions that throw: whether it has chosen the handler at `pc`. It then
// overwrites the registers and the return address that it saved with the handler's.
bool IsInstallingHandler(const MemoryReader& code, uint64_t pc);

// Whether `address` starts as the first code of a process does. The dynamic linker's has no unwind
// entry to say that nothing called it.
bool StartsProcess(const MemoryReader& code, uint64_t address);

}  // namespace profd
