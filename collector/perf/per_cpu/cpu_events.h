#pragma once

#include <vector>

#include "collector/perf/per_cpu/target_filter.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/ring/cpu_rings.h"

namespace profd {

// A ring for each CPU that has been online, and the host-wide events that write to them. No event
// is ever enabled without the filter.
class CpuEvents {
 public:
  // An event that has yet to be started.
  struct Opened {
    size_t ring = 0;
    ScopedFd event;
  };
  // What other events that write to these rings have lost.
  struct OtherLosses {
    uint64_t samples = 0;
    uint64_t other_records = 0;
  };

  explicit CpuEvents(std::vector<CpuRing> rings);

  std::vector<CpuRing>& rings() { return rings_; }
  const std::vector<CpuRing>& rings() const { return rings_; }
  bool counts_losses() const { return counts_losses_; }

  // Adds an event for that ring's CPU to `opened`, unless the CPU is offline.
  absl::Status Open(const perf_event_attr& attributes, size_t ring, const TargetFilter& filter,
                    std::vector<Opened>& opened) const;
  // It runs until CloseAll or, if it is `temporary`, until CloseTemporary.
  absl::Status Start(Opened opened, bool temporary = false);
  void CloseTemporary() { Close(temporary_); }
  void CloseAll();

  void NoteAnnouncedLoss(uint64_t records) { lost_as_announced_ += records; }
  // Each event that it reads interrupts its CPU.
  uint64_t Lost(OtherLosses others) const;

 private:
  uint64_t LostBy(const std::vector<ScopedFd>& events) const;
  void Close(std::vector<ScopedFd>& events);

  std::vector<CpuRing> rings_;
  const bool counts_losses_;
  std::vector<ScopedFd> events_;
  std::vector<ScopedFd> temporary_;
  uint64_t lost_by_closed_events_ = 0;
  uint64_t lost_as_announced_ = 0;
};

}  // namespace profd
