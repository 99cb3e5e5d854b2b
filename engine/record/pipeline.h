#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace profd {

// Has several threads work on slots that its owner fills, and finishes the slots on the owner's
// thread, in order. That thread is worker 0, and works too whenever it would have to wait. With no
// other worker, nothing is locked and one slot is used again and again.
class Pipeline {
 public:
  static constexpr size_t kSlots = 16;

  Pipeline(std::function<void(size_t worker, size_t slot)> work,
           std::function<void(size_t slot)> finish)
      : work_(std::move(work)), finish_(std::move(finish)) {}
  ~Pipeline() { StopWorkers(); }

  // The one to fill next.
  size_t open_slot() const { return submitted_ % kSlots; }
  void Submit();
  // Finishes all that were submitted. The other workers are then idle until the next Submit.
  void Flush() { Advance(0); }

  size_t workers() const { return workers_.size() + 1; }
  // It must be settled. It may get fewer, if threads cannot be started.
  void SetWorkers(size_t workers);

 private:
  // Until no more than `unfinished` are left.
  void Advance(size_t unfinished);
  void WorkOnNext(size_t worker, std::unique_lock<std::mutex>& lock);
  void Serve(size_t worker);
  void StopWorkers();

  const std::function<void(size_t, size_t)> work_;
  const std::function<void(size_t)> finish_;
  std::vector<std::thread> workers_;
  // These count slots. Only the owner changes the first two.
  size_t finished_ = 0;
  std::mutex mutex_;
  size_t submitted_ = 0;
  size_t taken_ = 0;
  std::array<bool, kSlots> is_done_{};
  bool stopping_ = false;
  std::condition_variable has_work_;
  std::condition_variable has_result_;
};

}  // namespace profd
