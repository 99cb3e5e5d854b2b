#include "collector/heap/whole_core.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "base/clock.h"

namespace profd {
namespace {

constexpr Duration kLongestWait = std::chrono::milliseconds(100);
// A target can stall the holder's owner for good.
constexpr Duration kLongestHold = 2 * kLongestWait;
// A holder that was seen this recently still has its CPU.
constexpr Duration kJustNow = std::chrono::microseconds(2);

// When a holder last ran on its CPU.
using Sighting = std::shared_ptr<std::atomic<MonoTime>>;

void Hold(const std::stop_token& stop, int cpu, const Sighting& seen) {
  const MonoTime deadline = Now() + kLongestHold;
  while (!stop.stop_requested() && Now() < deadline) {
    if (sched_getcpu() == cpu) *seen = Now();
  }
}

}  // namespace

WholeCore::WholeCore(absl::FunctionRef<std::vector<int>(int cpu)> siblings_of) {
  const int own = sched_getcpu();
  const std::vector<int> siblings = siblings_of(own);
  cpu_set_t affinity{};
  if (siblings.empty() || sched_getaffinity(0, sizeof(affinity), &affinity) != 0) return;
  std::vector<Sighting> sightings;
  for (const int sibling : siblings) {
    const Sighting seen = std::make_shared<std::atomic<MonoTime>>();
    std::jthread holder(Hold, sibling, seen);
    if (!PinThread(holder.native_handle(), sibling)) continue;
    holders_.push_back(std::move(holder));
    sightings.push_back(seen);
  }
  if (!PinThread(pthread_self(), own)) return;
  affinity_ = affinity;
  const auto is_running = [](const Sighting& seen) {
    const MonoTime last = *seen;
    return Now() - last < kJustNow;
  };
  const MonoTime deadline = Now() + kLongestWait;
  while (!std::ranges::all_of(sightings, is_running) && Now() < deadline) continue;
}

WholeCore::~WholeCore() {
  if (affinity_) sched_setaffinity(0, sizeof(*affinity_), &*affinity_);
}

}  // namespace profd
