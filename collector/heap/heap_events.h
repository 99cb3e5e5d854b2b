#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include "base/address.h"
#include "base/clock.h"
#include "base/status.h"
#include "base/thread_state.h"
#include "collector/probe_program.h"
#include "collector/proc/proc_dir.h"

namespace profd {

struct HeapOptions {
  // The mean number of bytes between samples. 1 records every call.
  uint64_t interval = uint64_t{512} << 10;
  // False never writes into a program that has begun to run.
  bool inject = true;
  // Hooks a process whose seccomp filter cannot be read. One that is known to forbid the agent's
  // calls is refused regardless.
  bool allow_seccomp = false;
  // If set, it is asked before each write whether whoever wants the tracking may make that write.
  std::function<absl::Status(const ProcDir&)> authorize;
  // Runs the tick probes at each sample. It may be null.
  std::shared_ptr<const ProbeProgram> probes;
};

// One sampled allocation.
struct HeapAllocation {
  MonoTime time;
  // In profd's pid namespace. 0 if unknown.
  pid_t tid = 0;
  // 0 if the block's free cannot be seen: it counts towards the total, and is never live.
  VirtualAddress address = 0;
  // As requested. For samples that were lost and are reported as one, their mean.
  uint64_t size = 0;
  // What the sample stands for. Sums of these are unbiased, and `objects` is 1 / the probability
  // that it was taken, so it adds bytes^2 * (1 - 1 / objects) to the variance of a sum of bytes.
  double bytes = 0;
  double objects = 0;
  // As on entry to the allocator: the program counter is that of malloc or its kin. All zero for
  // samples that were lost. The stack is valid only during the call that delivers it.
  ThreadState state;
  // As in SampleEvent, and valid for as long.
  Bytes probe;
};

// Receives events in order of time. Each free names an address that is live, and no address is
// allocated twice without a free in between. An exec frees every block; an exit frees none.
class HeapSink {
 public:
  virtual ~HeapSink() = default;
  virtual void OnAllocation(const HeapAllocation& allocation) = 0;
  virtual void OnFree(MonoTime time, VirtualAddress address) = 0;
};

struct HeapCounters {
  uint64_t samples = 0;
  // Left out because profd fell behind. The other samples' weights make up for them.
  uint64_t dropped = 0;
  // Counted in the total but not followed to their free, so live bytes may be too low.
  uint64_t unfollowed = 0;
  // Samples without the kernel's copy of their stack, which have one page of it at most.
  uint64_t short_stacks = 0;
  // Frees that were worked out from the agent's address set, not read from the ring.
  uint64_t recovered_frees = 0;
  // Records that made no sense.
  uint64_t malformed = 0;
};

struct HeapStatus {
  enum class Phase {
    // The hooks are yet to be placed, or the target has not called its allocator since.
    kWaiting,
    kTracking,
    // By Stop, or because the target exited. The live set stays as it was then.
    kStopped,
    kFailed,
  };

  Phase phase = Phase::kWaiting;
  // Why it failed, and what to do instead.
  absl::Status error;
  // When the hooks were placed in the program that runs now. Zero until then.
  MonoTime since;
  // Until then: why not yet, as a clause.
  std::string delay;
  // Why the kernel copies no stacks, if it does not.
  std::string stack_refusal;
  // True if that was before the program's first allocation.
  bool from_first_allocation = false;
  // Whether any call to the allocator was seen, sampled or not.
  bool allocator_called = false;
  // Such as "jemalloc (libjemalloc.so.2)".
  std::string allocator;
  HeapCounters counters;

  bool is_delayed() const { return phase == Phase::kWaiting && !delay.empty(); }
};

}  // namespace profd
