#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "base/io/scoped_fd.h"
#include "collector/events.h"

namespace profd {

// Carries events from the thread that finds them to the ingest thread, in bounded memory.
// Thread-safe.
class EventQueue {
 public:
  static constexpr size_t kCapacityBytes = size_t{32} << 20;

  EventQueue();

  // It is delivered `count` times, unless the queue is full.
  void AddSamples(const SampleEvent& sample, int count);
  // Events of processes are never dropped, and are passed on at once, while the files are there.
  void Announce(MonoTime time, std::function<void(EventSink&)> deliver);

  // Passes on the events from before `until`.
  void Drain(MonoTime until, EventSink& sink);
  // Readable when a Drain is due.
  int wake_fd() const { return wake_.get(); }
  uint64_t dropped_samples() const;

 private:
  struct Event {
    MonoTime time;
    size_t bytes = 0;
    std::function<void(EventSink&)> deliver;
  };

  const ScopedFd wake_;
  mutable std::mutex mutex_;
  std::deque<Event> events_;
  size_t bytes_ = 0;
  uint64_t dropped_samples_ = 0;
};

}  // namespace profd
