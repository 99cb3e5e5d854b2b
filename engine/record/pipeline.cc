#include "engine/record/pipeline.h"

#include <pthread.h>

#include "base/scheduling.h"

namespace profd {

namespace {

constexpr size_t kFewestToWakeFor = 3;

}  // namespace

void Pipeline::Submit() {
  if (workers_.empty()) {
    work_(0, open_slot());
    return finish_(open_slot());
  }
  std::unique_lock lock(mutex_);
  // Waking a thread takes about as long as a slot does.
  const bool is_worth_waking = ++submitted_ - taken_ >= kFewestToWakeFor;
  lock.unlock();
  if (is_worth_waking) has_work_.notify_one();
  Advance(kSlots - 1);
}

void Pipeline::Advance(size_t unfinished) {
  if (submitted_ - finished_ <= unfinished) return;
  std::unique_lock lock(mutex_);
  while (submitted_ - finished_ > unfinished) {
    const size_t oldest = finished_ % kSlots;
    if (std::exchange(is_done_[oldest], false)) {
      lock.unlock();
      finish_(oldest);
      ++finished_;
      lock.lock();
    } else if (taken_ != submitted_) {
      WorkOnNext(0, lock);
    } else {
      has_result_.wait(lock);
    }
  }
}

void Pipeline::WorkOnNext(size_t worker, std::unique_lock<std::mutex>& lock) {
  const size_t slot = taken_++ % kSlots;
  lock.unlock();
  work_(worker, slot);
  lock.lock();
  is_done_[slot] = true;
  has_result_.notify_one();
}

void Pipeline::Serve(size_t worker) {
  pthread_setname_np(pthread_self(), "profd-unwind");
  AskForPromptWakeups();
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return stopping_ || taken_ != submitted_; });
    if (stopping_) return;
    WorkOnNext(worker, lock);
  }
}

void Pipeline::StopWorkers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& worker : std::exchange(workers_, std::vector<std::thread>())) worker.join();
  stopping_ = false;
}

void Pipeline::SetWorkers(size_t workers) {
  if (workers < this->workers()) StopWorkers();
  try {
    while (this->workers() < workers)
      workers_.emplace_back([this, worker = this->workers()] { Serve(worker); });
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace profd
