#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <tuple>

#include "collector/perf/double_detector.h"
#include "collector/perf/ring/cpu_rings.h"
#include "collector/sampler.h"

namespace profd {

// Samples perf events other than the clock, such as page faults. They write to a sampler's own
// rings, so their samples come in order with the mappings, and lock no more memory.
class NamedEvents {
 public:
  struct Lost {
    uint64_t certain = 0;
    // Before Linux 6.0 the kernel does not say whose records a ring has dropped.
    uint64_t at_most = 0;
  };

  // These two are as in Sampler. `probes` may be null.
  static absl::Status Check(const std::string& name);
  absl::StatusOr<std::unique_ptr<EventStream>> Open(const Process& process,
                                                    const EventRequest& request,
                                                    const SamplerConfig& config,
                                                    std::span<const CpuRing> rings,
                                                    const ProbeProgram* probes);

  bool Wrote(const Record& record) const {
    return !events_.empty() && record.type() != PERF_RECORD_LOST &&
           events_.contains(record.event_id());
  }
  // Delivers a record that one of these events wrote.
  void Take(size_t ring, const Record& record, Bytes probe);
  void NoteAnnouncedLoss(uint64_t records);
  // To be called once all records from before `until` have been offered.
  void FinishDrain(MonoTime until);

  // It reads each event, which interrupts a CPU.
  Lost CountLost() const;
  // A paused event may stop counting too, so its count does not show what a pause has cost.
  uint64_t throttles() const { return throttles_; }

 private:
  class Stream;
  struct Event {
    // Both are empty once it is closed. Its records may still be in a ring then.
    ScopedFd fd;
    const Stream* stream = nullptr;
    MonoTime closed_at = MonoTime::max();
  };

  void Close(Event& event);

  // By the kernel's id.
  absl::flat_hash_map<uint64_t, Event> events_;
  // By the event's name, the ring and the thread: at a context switch, a thread writes only one
  // record for each event before another thread's come between.
  absl::flat_hash_map<std::tuple<std::string_view, size_t, pid_t>, DoubleDetector> detectors_;
  MonoTime detectors_since_;
  bool has_closed_events_ = false;
  bool kernel_counts_losses_ = true;
  uint64_t lost_by_closed_events_ = 0;
  uint64_t lost_by_anyone_ = 0;
  uint64_t throttles_ = 0;
};

}  // namespace profd
