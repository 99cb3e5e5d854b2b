#pragma once

#include <absl/cleanup/cleanup.h>

#include <atomic>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "base/io/scoped_fd.h"

namespace profd {

// The one thread that changes the targets' state, so that the hot path takes no lock. Thread-safe.
class IngestThread {
 public:
  // What the thread runs.
  class Loop {
   public:
    // Returns how long it may sleep if no descriptor wakes it, or nothing for no limit.
    virtual std::optional<Duration> Tick() = 0;
    virtual std::vector<int> WakeDescriptors() const = 0;
    // Takes in the events up to the present.
    virtual void Update() = 0;
    virtual bool any_running() const = 0;

   protected:
    ~Loop() = default;
  };

  explicit IngestThread(const Clock& clock);

  // `loop` must last until Stop.
  void Start(Loop& loop);
  void Stop();

  // Runs `task` on the thread, after an Update, and waits for its result. Nothing is drained
  // meanwhile, so the task must be short.
  template <typename Task>
  auto Call(Task task) {
    std::packaged_task<decltype(task())()> packaged([&] {
      const absl::Cleanup publish = [this] { Publish(); };
      loop_->Update();
      return task();
    });
    auto result = packaged.get_future();
    Post(std::packaged_task<void()>(std::move(packaged)));
    return result.get();
  }

  // As of the last Tick or Call. It does not wake the thread.
  bool any_running() const { return any_running_; }
  // An eventfd that is signalled whenever the last running target ends.
  int targets_ended_fd() const { return targets_ended_.get(); }
  const Clock& clock() const { return clock_; }

 private:
  void Post(std::packaged_task<void()> task);
  void Publish();
  void RunTasks();
  void Run();

  const Clock& clock_;
  Loop* loop_ = nullptr;
  const ScopedFd tasks_posted_;
  const ScopedFd targets_ended_;
  std::atomic<bool> any_running_ = false;
  std::mutex mutex_;
  std::vector<std::packaged_task<void()>> tasks_;
  // For the thread itself.
  bool stopping_ = false;
  bool had_targets_ = false;
  std::thread thread_;
};

}  // namespace profd
