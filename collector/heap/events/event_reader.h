#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "collector/heap/agent/agent_memory.h"
#include "collector/heap/events/churn_detector.h"
#include "collector/heap/events/stack_copies.h"
#include "collector/heap/heap_events.h"
#include "collector/heap/hooks/hook_plan.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// Turns an agent's records into events, and keeps HeapSink's promises even where records are
// missing.
class EventReader {
 public:
  // `copies` is null if the kernel makes none. The agent's tallies as they were before tracking
  // began are `baseline`.
  EventReader(const ProcDir& process, AgentMemory& agent, StackCopies* copies,
              const std::vector<Hook>& hooks, uint64_t interval, MonoTime since,
              const agent::Tallies& baseline);

  // False if the agent has done nothing since the last call, which takes little to find out.
  bool Drain(MonoTime until, HeapSink& sink);

  // For an agent that is off or gone. Waits up to `timeout` for records that are being written.
  void DrainAll(Duration timeout, HeapSink& sink);

  std::vector<VirtualAddress> LiveBlocks() const;
  HeapCounters counters() const;

 private:
  void Read(MonoTime until, HeapSink& sink);
  // False if it is for a later drain.
  bool Deliver(const RingReader::Record& record, MonoTime until, HeapSink& sink);
  void DeliverAllocation(const RingReader::Record& raw, const StackCopy* copy, HeapSink& sink);
  void DeliverLost(HeapSink& sink);
  void RecoverFrees(HeapSink& sink);
  pid_t OuterThreadId(pid_t inner);

  const ProcDir& process_;
  AgentMemory& agent_;
  StackCopies* copies_;
  uint64_t interval_;
  // From Hook::original to Hook::entry.
  absl::flat_hash_map<VirtualAddress, VirtualAddress> entries_;
  bool has_own_thread_ids_;
  absl::flat_hash_map<pid_t, pid_t> outer_ids_;

  struct Block {
    // Of its record. realloc's free may be read after the address is in use again.
    uint64_t position = 0;
    uint64_t path = 0;
    bool churns = false;
  };

  absl::flat_hash_map<VirtualAddress, Block> live_;
  // Only where samples are dear, and the user has not asked for more than usual.
  std::optional<ChurnDetector> churn_;
  // The agent reads no clock. An event without a copy, which has the kernel's time, gets this.
  MonoTime time_;
  agent::Tallies seen_;
  // Until the ring has been read this far, an allocation may turn up whose free was lost.
  uint64_t doubtful_until_ = 0;
  bool had_records_ = false;
  HeapCounters counters_;
};

}  // namespace profd
