#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "base/io/io_deadline.h"
#include "collector/heap/events/event_reader.h"
#include "collector/heap/heap_events.h"
#include "collector/heap/installer.h"

namespace profd {

// Heap tracking in one address space, until the hooks are removed or the program ends. Drain,
// Finish and status wait for the target for a quarter of a second in all. It can stall all else,
// the destructor included. One thread at a time may be in each of these two groups.
class Attachment {
 public:
  // Writes nothing. UNAVAILABLE if the process is between programs.
  static absl::StatusOr<std::unique_ptr<Attachment>> Plan(const ProcDir& process,
                                                          const HeapOptions& options,
                                                          Threads threads);
  ~Attachment();

  // As Installer::Install.
  absl::Status Start(const ParkedThread* parked);
  bool is_started() const { return is_started_; }
  ThreadSurvey& survey() { return installer_->survey(); }

  bool IsGone() const { return installer_->IsGone(); }
  void Unhook();

  void LendBreakpoints(bool lends);
  // False if status() is as it was.
  bool Drain(MonoTime until, HeapSink& sink);
  // After Unhook. Delivers all that is left, and returns the blocks that are still live.
  std::vector<VirtualAddress> Finish(bool is_gone, HeapSink& sink);

  // Its phase is kWaiting or kTracking.
  HeapStatus status() const;

 private:
  Attachment(const ProcDir& process, const HeapOptions& options,
             std::unique_ptr<Installer> installer);

  void TurnOn(AgentMemory memory);

  const ProcDir& process_;
  const uint64_t interval_;
  const std::unique_ptr<Installer> installer_;
  HeapStatus status_;
  std::optional<AgentMemory> agent_;
  std::unique_ptr<StackCopies> copies_;
  std::optional<EventReader> reader_;
  // Set after those above.
  std::atomic<bool> is_started_ = false;
  MonoTime since_;
  bool from_first_allocation_ = false;
  bool is_allocated_ = false;
  bool was_called_ = false;
};

}  // namespace profd
