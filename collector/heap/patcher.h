#pragma once

#include <vector>

#include "agent/heap/layout.h"
#include "base/status.h"
#include "collector/heap/bootstrap_script.h"
#include "collector/heap/hook_plan.h"
#include "collector/heap/target_memory.h"

namespace profd {

// Makes every write to a target. It can run correctly after any one of them, so profd may die at
// any point, and the next Patcher carries on from there.
class Patcher {
 public:
  Patcher(TargetMemory memory, HookPlan plan)
      : memory_(std::move(memory)), plan_(std::move(plan)) {}

  const TargetMemory& memory() const { return memory_; }
  const HookPlan& plan() const { return plan_; }

  absl::StatusOr<agent::Anchor> ReadAnchor() const;

  // Refuses unless every byte to be replaced is as in the program's files, or as an earlier Patcher
  // left it. Writes nothing.
  absl::Status Verify(const std::vector<Edit>& script_edits) const;

  // Keeps a bootstrap from starting, and waits for one that has. Writes nothing unless some profd
  // has armed it.
  absl::StatusOr<agent::Anchor> Disarm() const;

  // Hooks the functions. They reach the agent if there is one, and otherwise run as before.
  absl::Status PlaceHooks();

  // Makes the next hooked call map a new agent. Only after Disarm.
  absl::Status LoadScript(const BootstrapScript& script, VirtualAddress agent,
                          uint64_t ring_bytes) const;
  absl::Status Arm() const;

  // Undoes PlaceHooks, however far it got.
  void Restore();

 private:
  absl::Status WriteIfDifferent(const Edit& edit) const;

  TargetMemory memory_;
  HookPlan plan_;
  bool placed_ = false;
};

}  // namespace profd
