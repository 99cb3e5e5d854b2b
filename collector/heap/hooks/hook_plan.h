#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/agent_file.h"
#include "collector/heap/program/free_space.h"
#include "collector/heap/program/loaded_program.h"

namespace profd {

enum class Threads : uint8_t {
  kRunning,
  // The program is held before its first instruction.
  kParked,
};

// Bytes to write into a target, and what it has there before.
struct Edit {
  VirtualAddress address = 0;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> original;

  AddressRange range() const { return {address, address + bytes.size()}; }
  Edit Reversed() const { return {address, original, bytes}; }
  // From the first byte that changes to the last.
  Edit Narrowed() const;
};

struct Hook {
  std::string name;
  VirtualAddress entry = 0;
  // Runs the function unhooked.
  VirtualAddress original = 0;
  // The jump that replaces one of its instructions.
  Edit patch;
  // If that is a short one: the jump that it leads to, in filler. It stays for good.
  std::optional<Edit> relay;
  // All of the function that the hook relies on, as in its file.
  std::vector<uint8_t> prologue;
};

using CodePage = std::array<uint8_t, agent::kPageSize>;

// What a process has yet to map before it can be hooked. It stays for good, because a thread may be
// in it at any time afterwards.
struct AgentCode {
  agent::Manifest manifest{};
  // Where the jumps land, and the trampolines, by address.
  std::map<VirtualAddress, CodePage> pages;
};

struct HookPlan {
  VirtualAddress agent = 0;
  std::vector<Hook> hooks;
  // Empty if an earlier profd has left all of it.
  std::optional<AgentCode> code;
};

// The plan of an agent of this version that the process has already, if any.
std::optional<HookPlan> FindEarlierPlan(const LoadedProgram& program, const TargetMemory& memory);

// Each hook changes one byte, unless all the places that this could lead to are taken.
absl::StatusOr<HookPlan> PlanHooks(const LoadedProgram& program, const TargetMemory& memory,
                                   FreeSpace space, Threads threads);

}  // namespace profd
