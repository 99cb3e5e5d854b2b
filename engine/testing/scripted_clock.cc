#include "engine/testing/scripted_clock.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace profd::testing {

ScriptedClock::ScriptedClock() : alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void ScriptedClock::Advance(Duration duration) const {
  std::unique_lock lock(mutex_);
  const auto await_sleep = [&] { fell_asleep_.wait(lock, [&] { return wakes_at_.has_value(); }); };
  await_sleep();
  const MonoTime end = now_ + duration;
  while (*wakes_at_ <= end) {
    now_ = std::max(now_, *std::exchange(wakes_at_, std::nullopt));
    eventfd_write(alarm_.get(), 1);
    await_sleep();
  }
  now_ = std::max(now_, end);
}

void ScriptedClock::Work(Duration duration) const {
  const std::lock_guard lock(mutex_);
  now_ += duration;
  worked_ += duration;
}

void ScriptedClock::Stall(Duration duration) const {
  const std::lock_guard lock(mutex_);
  now_ += duration;
}

void ScriptedClock::set_cost_of_reading(Duration cost) {
  const std::lock_guard lock(mutex_);
  cost_of_reading_ = cost;
}

void ScriptedClock::DuringNextSleep(std::function<void()> script) {
  const std::lock_guard lock(mutex_);
  during_sleep_ = std::move(script);
}

MonoTime ScriptedClock::Now() const {
  const std::lock_guard lock(mutex_);
  worked_ += cost_of_reading_;
  return now_ += cost_of_reading_;
}

Duration ScriptedClock::ThreadCpuTime() const {
  const std::lock_guard lock(mutex_);
  return worked_;
}

void ScriptedClock::SleepFor(Duration duration) const {
  std::unique_lock lock(mutex_);
  const std::function<void()> script = std::exchange(during_sleep_, nullptr);
  lock.unlock();
  script ? script() : Advance(duration);
}

void ScriptedClock::Poll(std::span<pollfd> descriptors, std::optional<Duration> timeout) const {
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  all.push_back({.fd = alarm_.get(), .events = POLLIN});
  std::unique_lock lock(mutex_);
  wakes_at_ = timeout ? now_ + std::max(*timeout, Duration(1)) : MonoTime::max();
  fell_asleep_.notify_all();
  lock.unlock();
  poll(all.data(), all.size(), -1);
  lock.lock();
  wakes_at_.reset();
  eventfd_t alarms = 0;
  eventfd_read(alarm_.get(), &alarms);
  std::copy_n(all.begin(), descriptors.size(), descriptors.begin());
}

}  // namespace profd::testing
