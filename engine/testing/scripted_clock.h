#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "base/clock.h"
#include "base/io/scoped_fd.h"

namespace profd::testing {

// Time that passes only when a test says so. One thread may sleep in Poll. Thread-safe.
class ScriptedClock final : public Clock {
 public:
  ScriptedClock();

  // Lets time pass. The thread in Poll wakes at each of its timeouts on the way, and this waits
  // until it sleeps again, so a script gives the same run each time.
  void Advance(Duration duration) const;
  // For the thread in Poll, or one that it waits for: time passes while it works, or is stalled.
  void Work(Duration duration) const;
  void Stall(Duration duration) const;

  // Each reading of the time is then this much work, which makes everything costly.
  void set_cost_of_reading(Duration cost);
  // The next SleepFor runs this first, as the rest of the world would while a fetch waits.
  void DuringNextSleep(std::function<void()> script);

  MonoTime Now() const override;
  Duration ThreadCpuTime() const override;
  void SleepFor(Duration duration) const override;
  void Poll(std::span<pollfd> descriptors, std::optional<Duration> timeout) const override;

 private:
  const ScopedFd alarm_;
  mutable std::mutex mutex_;
  mutable std::condition_variable fell_asleep_;
  mutable MonoTime now_{std::chrono::hours(1)};
  mutable Duration worked_{};
  Duration cost_of_reading_{};
  // Empty while the thread is awake.
  mutable std::optional<MonoTime> wakes_at_;
  mutable std::function<void()> during_sleep_;
};

}  // namespace profd::testing
