#pragma once

#include <cstring>
#include <optional>

#include "arch/unwind_rule.h"
#include "base/address.h"
#include "base/thread_state.h"

namespace profd {

// The registers of the frame that a walk has reached, over the copy of the stack.
class Frame {
 public:
  static constexpr uint32_t kAllRegisters = (uint32_t{1} << kRegisterCount) - 1;

  // `known` has a bit for each register of `state` that holds its true value.
  explicit Frame(const ThreadState& state, uint32_t known = kAllRegisters)
      : stack_(state.stack),
        stack_start_(state.registers[kStackPointer]),
        values_(state.registers),
        known_(known) {}

  VirtualAddress pc() const { return values_[kProgramCounter]; }
  VirtualAddress sp() const { return values_[kStackPointer]; }

  // Empty if the register was not recovered, or was saved outside the copy.
  std::optional<uint64_t> Get(uint64_t name) const {
    if (name >= kRegisterCount) return std::nullopt;
    if ((in_memory_ >> name & 1) != 0) return Load(values_[name]);
    return (known_ >> name & 1) != 0 ? std::optional(values_[name]) : std::nullopt;
  }

  // Empty outside the copy.
  std::optional<uint64_t> Load(VirtualAddress address) const {
    const uint64_t offset = address - stack_start_;
    if (offset >= stack_.size() || stack_.size() - offset < sizeof(uint64_t)) return std::nullopt;
    uint64_t value = 0;
    std::memcpy(&value, stack_.data() + offset, sizeof(value));
    return value;
  }

  std::optional<uint64_t> ReturnAddressAt(VirtualAddress cfa) const {
    return Load(cfa + kReturnAddressOffset);
  }

  void Set(Register name, uint64_t value) {
    values_[name] = value;
    known_ |= Bit(name);
    in_memory_ &= ~Bit(name);
  }

  // Few saved registers are ever needed, so they are read only then. A slot below the stack pointer
  // has been popped already, as in an epilogue, and the register itself holds the value.
  void SetSavedAt(Register name, VirtualAddress slot) {
    if (slot < sp()) return;
    values_[name] = slot;
    in_memory_ |= Bit(name);
  }

  // Moves to the caller. Of the other registers, only those in the mask `kept` stay known.
  void Return(VirtualAddress pc, VirtualAddress sp, uint32_t kept) {
    known_ &= kept;
    in_memory_ &= kept;
    Set(kProgramCounter, pc);
    Set(kStackPointer, sp);
  }

  static constexpr uint32_t Bit(Register name) { return uint32_t{1} << name; }

 private:
  Bytes stack_;
  VirtualAddress stack_start_;
  // A register's value or, if its bit is set in `in_memory_`, the address of its value.
  Registers values_;
  uint32_t known_;
  uint32_t in_memory_ = 0;
};

}  // namespace profd
