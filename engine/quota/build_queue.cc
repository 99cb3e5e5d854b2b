#include "engine/quota/build_queue.h"

namespace profd {
namespace {

constexpr auto kLookForCancel = std::chrono::milliseconds(100);

}  // namespace

uint64_t BuildQueue::RoundForLocked(Client client) const {
  for (auto place = line_.rbegin(); place != line_.rend(); ++place) {
    if (place->second->client == client) return place->first + 1;
  }
  return served_.contains(client) ? round_ + 1 : round_;
}

void BuildQueue::WakeFirstLocked() {
  if (!line_.empty()) line_.begin()->second->first_in_line.notify_one();
}

absl::StatusOr<BuildQueue::Slot> BuildQueue::Await(Client client,
                                                   absl::FunctionRef<bool()> cancelled) {
  Waiter waiter{client};
  std::unique_lock lock(mutex_);
  const auto place = line_.emplace(RoundForLocked(client), &waiter);
  const auto is_due = [&] { return !is_taken_ && place == line_.begin(); };
  for (bool was_due = false; !was_due;) {
    waiter.first_in_line.wait_for(lock, kLookForCancel, is_due);
    lock.unlock();
    const bool has_left = cancelled();
    lock.lock();
    if (has_left) {
      line_.erase(place);
      WakeFirstLocked();
      return absl::CancelledError("the fetch was cancelled");
    }
    was_due = is_due();
  }
  if (place->first != round_) served_.clear();
  round_ = place->first;
  served_.insert(client);
  is_taken_ = true;
  line_.erase(place);
  return Slot(this, [](BuildQueue* queue) {
    const std::lock_guard turn_lock(queue->mutex_);
    queue->is_taken_ = false;
    queue->WakeFirstLocked();
  });
}

}  // namespace profd
