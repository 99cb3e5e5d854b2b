#pragma once

#include <array>
#include <cstdint>

namespace profd {

// Numbered as in DWARF.
enum Register : uint8_t {
  kRax,
  kRdx,
  kRcx,
  kRbx,
  kRsi,
  kRdi,
  kRbp,
  kRsp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
  kRip,
  kRegisterCount,

  kFramePointer = kRbp,
  kStackPointer = kRsp,
  kProgramCounter = kRip,
};

using Registers = std::array<uint64_t, kRegisterCount>;

// The registers that a function leaves as it found them, apart from the stack pointer.
inline constexpr std::array<Register, 6> kCalleeSaved = {kRbp, kRbx, kR12, kR13, kR14, kR15};

}  // namespace profd
