#pragma once

#include <memory>
#include <vector>

#include "profile/store/segment.h"
#include "profile/store/waits/blind_time.h"

namespace profd {

// A thread's stack, as it was seen once.
struct ThreadSnapshot {
  SampleContext context;
  MonoTime time;
  // The leaf first. Not empty.
  std::vector<StoredFrame> frames;
  WalkEnd end = WalkEnd::kComplete;
  bool continued = false;
};

// Shares out one thread's time between the stacks that it was seen in.
//
// The scheduler's counts say how long it ran and how long it waited for a CPU, and the rest it was
// blocked. Those three totals are exact, whenever profd got to look. Each is then divided among the
// snapshots of that state: CPU samples, and looks at random times. Time that the snapshots may not
// be a fair draw from goes to no stack.
class TimeSheet {
 public:
  using Seen = std::shared_ptr<const ThreadSnapshot>;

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
    // An estimate of what a hypervisor took while the thread was on a CPU.
    Duration stolen{};
    // Whether recent looks have found it in waits with different stacks.
    bool waits_in_several_places = false;
    // As under ptrace. The kernel counts such a stop as voluntary, though it is like a preemption.
    bool samples_stop_it = false;
  };

  // The first look. Here and below, `wait` is null unless the thread was blocked, and is the same
  // object for as long as it is the same wait.
  TimeSheet(MonoTime time, Seen wait);

  // A look that `is_late` may have been held up by this very thread, and so counts for less.
  void AddLook(MonoTime time, Seen wait, bool is_late = false);
  void AddCpuSample(Seen sample) { samples_.push_back(std::move(sample)); }

  // Returns the time up to the last look, in spans that lie end to end. Unless it is to be `whole`,
  // a little that has no snapshot yet is kept for the next call.
  std::vector<Entry> Close(Counted counted, bool whole);

  MonoTime last_look() const { return last_look_; }
  // The CPU samples from after the last look.
  const std::vector<Seen>& later_samples() const { return samples_; }

 private:
  struct Share {
    Seen seen;
    MonoTime time;
    Duration weight{};
  };
  struct Wait {
    Seen seen;
    MonoTime time;
    // Between the looks that met it.
    Duration certain{};
    // Its claim on the time before the first of them and after the last.
    Duration claim{};
  };
  // A thread's time in waits: asleep, and then woken but not yet on a CPU.
  struct Waited {
    Duration blocked{};
    Duration woken{};
  };
  // The parts of that time which the looks cannot have seen.
  struct Doubt {
    Duration stolen{};
    Duration woken{};
    Duration blind{};
  };
  class Ledger;

  // Each returns how much of `time` it has entered.
  static Duration EnterRunning(Duration time, const std::vector<Share>& samples, Ledger& ledger);
  Duration EnterPreempted(Duration time, const Counted& counted, const std::vector<Share>& samples,
                          Ledger& ledger) const;
  Waited EnterWaits(Waited time, Doubt doubt, Ledger& ledger) const;
  static Waited EnterDoubtful(Waited time, Duration uncertain, Doubt doubt, Ledger& ledger);
  Doubt TakeDoubt(Waited time, Duration elapsed, const Counted& counted);
  std::vector<Share> TakeSamples();

  // All time before this has been entered.
  MonoTime entered_until_;
  MonoTime last_look_;
  // If it was blocked at the last look, that wait is the last of these.
  std::vector<Wait> waits_;
  // How many of them began since the last Close.
  uint64_t new_waits_ = 0;
  bool was_late_ = false;
  BlindTime blind_time_;
  bool is_blocked_ = false;
  bool has_unseen_wait_ = false;
  std::vector<Seen> samples_;
  Seen last_sample_;
  // Counted and not yet entered, or negative if entered before the scheduler had counted it.
  Duration running_{};
  Duration runnable_{};
};

}  // namespace profd
