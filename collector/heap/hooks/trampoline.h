#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/heap/layout.h"
#include "base/address.h"
#include "collector/heap/hooks/prologue.h"

namespace profd {

// kJumpSize bytes if `to` is near, and otherwise more.
std::vector<uint8_t> Jump(VirtualAddress from, VirtualAddress to);

std::vector<uint8_t> ShortJump(VirtualAddress from, VirtualAddress to);

// Undoes a function's prologue as far as it has run, passes the call through the agent's template
// for its role, and runs the prologue again.
struct Trampoline {
  std::vector<uint8_t> code;
  // Where the patched function jumps to.
  VirtualAddress entry = 0;
  // Calling this runs the function as if it were not hooked.
  VirtualAddress original = 0;
};

// Fails if the moved instructions cannot run at `address`.
std::optional<Trampoline> AssembleTrampoline(const FunctionCode& function, const PatchSite& site,
                                             VirtualAddress address, VirtualAddress agent,
                                             agent::Role role);

}  // namespace profd
