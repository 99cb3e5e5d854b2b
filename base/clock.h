#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>

namespace profd {

using Duration = std::chrono::nanoseconds;

// A reading of CLOCK_MONOTONIC, the clock of every sample and event.
using MonoTime = std::chrono::steady_clock::time_point;

inline MonoTime Now() { return std::chrono::steady_clock::now(); }

constexpr MonoTime FromNanos(uint64_t nanos) {
  return nanos > INT64_MAX ? MonoTime::max() : MonoTime(Duration(nanos));
}

constexpr uint64_t ToNanos(MonoTime time) { return time.time_since_epoch().count(); }

// A file's owner can give it any time, so the result is kept between 0 and what fits.
inline Duration ToDuration(const timespec& time) {
  constexpr time_t kMaxSeconds = 9'000'000'000;
  return std::chrono::seconds(std::clamp<time_t>(time.tv_sec, 0, kMaxSeconds)) +
         Duration(time.tv_nsec);
}

// Added to a monotonic time, this gives the time since the Unix epoch.
inline Duration WallClockOffset() {
  return std::chrono::system_clock::now().time_since_epoch() - Now().time_since_epoch();
}

// The CPU time of this thread, or of the process that `clock` stands for. It takes a system call.
inline Duration CpuTime(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  timespec time{};
  clock_gettime(clock, &time);
  return ToDuration(time);
}

// Time as the engine sees it, so that a test can script it. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual MonoTime Now() const = 0;
  virtual Duration ThreadCpuTime() const = 0;
  virtual void SleepFor(Duration duration) const = 0;
  // As poll(2). Without a timeout, only a descriptor ends the wait.
  virtual void Poll(std::span<pollfd> descriptors, std::optional<Duration> timeout) const = 0;
};

const Clock& SystemClock();

// The half-open interval [from, until). By default, all time.
struct TimeRange {
  MonoTime from{};
  MonoTime until = MonoTime::max();

  bool Contains(MonoTime time) const { return from <= time && time < until; }
  bool Overlaps(TimeRange other) const { return from < other.until && other.from < until; }
  void Intersect(TimeRange other) {
    if (other.from > from) from = other.from;
    if (other.until < until) until = other.until;
  }
  bool operator==(const TimeRange&) const = default;
};

}  // namespace profd
