#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/address.h"
#include "collector/heap/x86_64/prologue.h"

namespace profd {

inline constexpr uint64_t kFarJumpSize = 14;

// Whether a 32-bit displacement reaches from anywhere near one address to anywhere near the other.
bool IsNear(VirtualAddress from, VirtualAddress to);

// kJumpSize bytes if `to` is near, and otherwise kFarJumpSize. It changes no register.
std::vector<uint8_t> Jump(VirtualAddress from, VirtualAddress to);

std::vector<uint8_t> ShortJump(VirtualAddress from, VirtualAddress to);

// Where a patched function jumps to. It undoes the prologue and enters the bootstrap, which see.
struct Trampoline {
  std::vector<uint8_t> code;
  // Calling this runs the function as if it were not hooked.
  VirtualAddress original = 0;
};

// Fails if the moved instructions cannot run at `address`.
std::optional<Trampoline> AssembleTrampoline(const FunctionCode& function, const PatchSite& site,
                                             VirtualAddress address, VirtualAddress bootstrap,
                                             uint32_t agent_entry);

}  // namespace profd
