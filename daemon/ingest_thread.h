#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/scoped_fd.h"
#include "daemon/ingest.h"

namespace profd {

// Runs the Ingest on a thread of its own, so that the hot path takes no lock. Thread-safe.
class IngestThread {
 public:
  explicit IngestThread(std::unique_ptr<Ingest> ingest);
  ~IngestThread();

  // Runs `task(ingest)` on the thread, and waits for its result. Nothing is drained meanwhile, so
  // the task must be short.
  template <typename Task>
  auto Call(Task task) {
    std::packaged_task<decltype(task(*ingest_))()> packaged([&] { return task(*ingest_); });
    auto result = packaged.get_future();
    Post(std::packaged_task<void()>(std::move(packaged)));
    return result.get();
  }

  // As of the thread's last turn. It does not wake the thread.
  bool any_running() const { return any_running_; }
  // An eventfd that is signalled whenever the last running target ends.
  int targets_ended_fd() const { return targets_ended_.get(); }

 private:
  void Post(std::packaged_task<void()> task);
  void RunTasks();
  void Run();

  std::unique_ptr<Ingest> ingest_;
  ScopedFd tasks_posted_;
  ScopedFd targets_ended_;
  std::atomic<bool> any_running_ = false;
  std::mutex mutex_;
  std::vector<std::packaged_task<void()>> tasks_;
  // For the thread itself.
  bool stopping_ = false;
  bool had_targets_ = false;
  std::thread thread_;
};

}  // namespace profd
