#pragma once

#include <vector>

#include "base/status.h"
#include "collector/heap/hooks/hook_plan.h"
#include "collector/heap/program/target_memory.h"

namespace profd {

// What the caller knows of a process's threads.
enum class Held : bool { kNotAll, kAll };

// Makes every write to a target's functions. Each changes one byte, unless all threads are held.
// The process runs correctly after any of them, so profd may die at any point.
class Patcher {
 public:
  Patcher(TargetMemory memory, std::vector<Hook> hooks, std::vector<Edit> leftovers);

  // Refuses unless each function is as in its file, apart from the leftovers. Writes nothing.
  absl::Status Verify() const;

  bool needs_hold_to_place() const;
  bool needs_hold_to_remove() const;

  // This and RemoveHooks do what `held` allows, and leave the rest for another call.
  absl::Status RemoveLeftovers(Held held);
  absl::Status PlaceHooks(Held held);
  // Undoes PlaceHooks, however far it got. Putting back the file's own bytes is profd's duty, so it
  // takes `memory`, which needs nobody's permission.
  void RemoveHooks(const TargetMemory& memory, Held held);

 private:
  TargetMemory memory_;
  std::vector<Hook> hooks_;
  std::vector<Edit> leftovers_;
  // In the order of their making.
  std::vector<Edit> placed_;
};

}  // namespace profd
