#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "collector/heap/agent_memory.h"
#include "collector/heap/event_reader.h"
#include "collector/heap/heap_events.h"
#include "collector/heap/patcher.h"
#include "collector/heap/seccomp_check.h"

namespace profd {

// Heap tracking in one address space, from the hooks being placed until they are removed or the
// program ends. Drain, Finish and status only read shared memory. The target can stall all else,
// the destructor included. One thread at a time may be in each of these two groups.
class Attachment {
 public:
  // UNAVAILABLE if the process is between programs.
  static absl::StatusOr<std::unique_ptr<Attachment>> Create(const ProcDir& process,
                                                            const HeapOptions& options,
                                                            Threads threads);
  ~Attachment();

  // Connects to the agent once the target has started it. Fails if the target could not.
  absl::Status Poll();

  bool IsGone() const { return patcher_.memory().IsGone(); }
  void Unhook();

  // False until the agent is connected.
  bool has_reader() const { return has_reader_; }
  void Drain(MonoTime until, HeapSink& sink);

  // After Unhook. Delivers all that is left, and returns the blocks that are still live.
  std::vector<VirtualAddress> Finish(bool is_gone, HeapSink& sink);

  // Its phase is kWaiting or kTracking.
  HeapStatus status() const;

 private:
  Attachment(const ProcDir& process, const HeapOptions& options, Patcher patcher);

  absl::Status Install(const LoadedProgram& program, const Slack& slack, Threads threads);
  absl::Status TakeOver(const agent::Settings& settings);
  absl::Status Bootstrap(const LoadedProgram& program, const Slack& slack,
                         const agent::Settings& settings, Threads threads);
  absl::Status Connect(VirtualAddress address);
  void StartReading(const agent::Tallies& baseline);

  const ProcDir& process_;
  const HeapOptions options_;
  Patcher patcher_;
  const SeccompCheck seccomp_;
  HeapStatus status_;
  // Where the agent is to appear, while the bootstrap is armed.
  VirtualAddress awaited_ = 0;
  MonoTime next_seccomp_check_;
  std::optional<AgentMemory> agent_;
  std::optional<EventReader> reader_;
  // Set after the two above.
  std::atomic<bool> has_reader_ = false;
};

}  // namespace profd
