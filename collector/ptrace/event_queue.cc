#include "collector/ptrace/event_queue.h"

#include <sys/eventfd.h>

#include <string>
#include <vector>

namespace profd {

EventQueue::EventQueue() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void EventQueue::AddSamples(const SampleEvent& sample, int count) {
  const size_t bytes = sizeof(sample) + sample.state.stack.size();
  std::vector<uint8_t> stack(sample.state.stack.begin(), sample.state.stack.end());
  const std::lock_guard lock(mutex_);
  if (bytes_ + bytes > kCapacityBytes) {
    dropped_samples_ += count;
    return;
  }
  bytes_ += bytes;
  events_.push_back({sample.origin.time, bytes,
                     [copy = sample, count, stack = std::move(stack)](EventSink& sink) mutable {
                       copy.state.stack = stack;
                       for (int i = 0; i < count; ++i) sink.OnSample(copy);
                     }});
  if (bytes_ > kCapacityBytes / 8) eventfd_write(wake_.get(), 1);
}

void EventQueue::Announce(MonoTime time, std::function<void(EventSink&)> deliver) {
  const std::lock_guard lock(mutex_);
  events_.push_back({time, 0, std::move(deliver)});
  eventfd_write(wake_.get(), 1);
}

void EventQueue::Drain(MonoTime until, EventSink& sink) {
  std::vector<Event> due;
  {
    const std::lock_guard lock(mutex_);
    for (; !events_.empty() && events_.front().time < until; events_.pop_front()) {
      bytes_ -= due.emplace_back(std::move(events_.front())).bytes;
    }
    eventfd_t unused = 0;
    if (events_.empty()) eventfd_read(wake_.get(), &unused);
  }
  for (const Event& event : due) event.deliver(sink);
  sink.Flush();
}

uint64_t EventQueue::dropped_samples() const {
  const std::lock_guard lock(mutex_);
  return dropped_samples_;
}

}  // namespace profd
