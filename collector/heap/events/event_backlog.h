#pragma once

#include <deque>
#include <vector>

#include "collector/heap/heap_events.h"

namespace profd {

// Keeps events that had to leave a ring before anyone asked for them.
class EventBacklog final : public HeapSink {
 public:
  void OnAllocation(const HeapAllocation& allocation) override {
    const Bytes stack = allocation.state.stack;
    events_.push_back({false, allocation, {stack.begin(), stack.end()}});
  }

  void OnFree(MonoTime time, VirtualAddress address) override {
    events_.push_back({true, {.time = time, .address = address}});
  }

  // True if none is left.
  bool Drain(MonoTime until, HeapSink& sink) {
    for (; !events_.empty() && events_.front().allocation.time <= until; events_.pop_front()) {
      auto& [is_free, allocation, stack] = events_.front();
      allocation.state.stack = stack;
      is_free ? sink.OnFree(allocation.time, allocation.address) : sink.OnAllocation(allocation);
    }
    return events_.empty();
  }

 private:
  struct Event {
    bool is_free;
    HeapAllocation allocation;
    std::vector<uint8_t> stack;
  };

  std::deque<Event> events_;
};

}  // namespace profd
