#pragma once

#include <memory>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// A thread's stack, as it was seen once.
struct Sighting {
  SampleContext context;
  MonoTime time;
  // The leaf first. Not empty.
  std::vector<VirtualAddress> frames;
  WalkEnd end = WalkEnd::kComplete;
  bool continued = false;
};

// Shares out one thread's time between the stacks that it was seen in.
//
// The scheduler's counts say how long it ran and how long it waited for a CPU, and the rest it was
// blocked. Those three totals are exact, whenever profd got to look. Each is then divided among the
// sightings of that state: CPU samples, and looks at random times.
class TimeSheet {
 public:
  using Seen = std::shared_ptr<const Sighting>;

  struct Entry {
    // Null if the thread was not seen in this state.
    Seen seen;
    RunState state = RunState::kRunning;
    // When it had that stack.
    MonoTime time;
    TimeRange span;
  };

  // Since the last Close.
  struct Counted {
    Duration running{};
    Duration runnable{};
    uint64_t voluntary_switches = 0;
    uint64_t forced_switches = 0;
  };

  // The first look. Here and below, `wait` is null unless the thread was blocked, and is the same
  // object for as long as it is the same wait.
  TimeSheet(MonoTime time, Seen wait);

  void AddLook(MonoTime time, Seen wait);
  void AddCpuSample(Seen sample) { samples_.push_back(std::move(sample)); }

  // Returns the time up to the last look, in spans that lie end to end. Unless it is to be `whole`,
  // a little that has no sighting yet is kept for the next call.
  std::vector<Entry> Close(const Counted& counted, bool whole);

  MonoTime last_look() const { return last_look_; }
  // The CPU samples from after the last look.
  const std::vector<Seen>& later_samples() const { return samples_; }

 private:
  struct Share {
    Seen seen;
    MonoTime time;
    Duration weight{};
  };
  class Ledger;

  // Each returns how much of `time` it has entered.
  static Duration EnterRunning(Duration time, const std::vector<Share>& samples, Ledger& ledger);
  Duration EnterRunnable(Duration time, const Counted& counted, const std::vector<Share>& samples,
                         Ledger& ledger) const;
  std::vector<Share> TakeSamples();

  // All time before this has been entered.
  MonoTime entered_until_;
  MonoTime last_look_;
  // If it was blocked at the last look, that wait is the last of these.
  std::vector<Share> waits_;
  bool is_blocked_ = false;
  bool has_unseen_wait_ = false;
  std::vector<Seen> samples_;
  Seen last_sample_;
  // Counted and not yet entered, or negative if entered before the scheduler had counted it.
  Duration running_{};
  Duration runnable_{};
};

}  // namespace profd
