#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "agent/heap/layout.h"
#include "base/address.h"
#include "base/clock.h"
#include "base/status.h"
#include "collector/probe_program.h"
#include "collector/proc/proc_dir.h"

namespace profd {

struct StackCopy {
  MonoTime time;
  pid_t tid = 0;
  VirtualAddress stack_pointer = 0;
  std::vector<uint8_t> stack;
  // Whether the stack may go on beyond it.
  bool is_cut = false;
  // As in SampleEvent.
  std::vector<uint8_t> probe;
};

// The stacks of one process's samples. The agent cannot know how far a stack is readable, so the
// kernel copies it, at a hardware breakpoint on one of the agent's traps. That changes nothing in
// the process, and ends when profd does.
//
// All processes share one ring for each CPU, and one thread that empties them. Each StackCopies is
// for one thread at a time.
class StackCopies {
 public:
  // For the agent that is, or will be, at `agent`. With `exact`, it is to wait for room in the
  // rings. `probes` may be null.
  static absl::StatusOr<std::unique_ptr<StackCopies>> Start(
      const ProcDir& process, VirtualAddress agent, bool exact,
      std::shared_ptr<const ProbeProgram> probes);
  virtual ~StackCopies() = default;

  // A thread has four hardware breakpoints, and this takes two. While it lends them out, there are
  // no copies.
  virtual void LendBreakpoints(bool lends) = 0;
  // Why there are none at present, or were none last time.
  virtual const absl::Status& refusal() const = 0;

  // For Settings::trap_window.
  virtual uint64_t window() const = 0;
  // `counts` must outlive this.
  virtual void ReportTo(agent::TrapCounts& counts) = 0;

  // The copy for the complete record at this position in the agent's ring. Null if it was lost.
  virtual std::shared_ptr<const StackCopy> Find(uint64_t position) = 0;
  virtual void DropBefore(uint64_t position) = 0;
};

}  // namespace profd
