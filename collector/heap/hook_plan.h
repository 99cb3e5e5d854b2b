#pragma once

#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/loaded_program.h"
#include "collector/heap/slack.h"
#include "collector/heap/x86_64/prologue.h"

namespace profd {

enum class Threads {
  kRunning,
  // The program is held before its first instruction.
  kParked,
};

struct Hook {
  std::string name;
  agent::Role role = agent::Role::kMalloc;
  bool stands_in_for_new = false;
  VirtualAddress entry = 0;
  // Runs the function unhooked.
  VirtualAddress original = 0;
  // The jump that replaces one of its instructions.
  Edit patch;
  // The function up to the end of that instruction, as in its file.
  std::vector<uint8_t> prologue;
};

// Every byte of code that hooking writes. It depends only on the program's files and where they are
// loaded, so a later profd can recognize an earlier one's work, however far that got.
struct HookPlan {
  VirtualAddress anchor = 0;
  uint64_t signature = 0;
  AddressRange bootstrap;
  // The bootstrap and the trampolines. Nothing runs them until a hook is in place, and they stay
  // for good, because a thread may be in them at any time afterwards.
  std::vector<Edit> support;
  // Frees first.
  std::vector<Hook> hooks;
};

// Takes what it needs from `slack`. Writes nothing.
absl::StatusOr<HookPlan> PlanHooks(const LoadedProgram& program, Threads threads, Slack& slack);

absl::Status NoRoom(const std::string& what);

// FNV-1a, which unlike absl::Hash is the same in every process.
uint64_t Fingerprint(Bytes bytes, uint64_t seed = 0xcbf29ce484222325);

}  // namespace profd
