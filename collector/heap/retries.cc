#include "collector/heap/retries.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/io/io_deadline.h"
#include "base/scheduling.h"

namespace profd {
namespace {

// The next multiple of a power of two, so that many tasks share each wakeup.
MonoTime NextTick(MonoTime now, Duration period) {
  const uint64_t step = std::bit_floor<uint64_t>(period.count());
  return FromNanos((ToNanos(now) / step + 1) * step);
}

// It is never destroyed, since a try may outlast main.
class Watcher {
 public:
  void Add(std::shared_ptr<RetryTask> task, bool at_once) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[std::move(task)];
    entry.is_forced |= at_once;
    entry.due = {};
    if (!std::exchange(has_thread_, true)) std::thread([this] { Watch(); }).detach();
    changed_.notify_one();
  }

 private:
  struct Entry {
    MonoTime due;
    bool is_forced = false;
    bool is_being_tried = false;
  };

  void Watch() {
    pthread_setname_np(pthread_self(), "profd-heaps");
    AskForPromptWakeups();
    std::unique_lock lock(mutex_);
    while (!entries_.empty()) {
      const MonoTime now = Now();
      MonoTime next = now + std::chrono::hours(1);
      for (auto& [task, entry] : entries_) {
        if (entry.is_being_tried) continue;
        if (entry.due <= now && (std::exchange(entry.is_forced, false) || task->IsWorthTrying())) {
          entry.is_being_tried = true;
          std::thread([this, task] { Try(task); }).detach();
          continue;
        }
        if (entry.due <= now) entry.due = NextTick(now, task->period());
        next = std::min(next, entry.due);
      }
      changed_.wait_for(lock, next - Now());
    }
    has_thread_ = false;
  }

  void Try(const std::shared_ptr<RetryTask>& task) {
    const DirectCalls direct;
    const std::optional<Duration> pause = task->Try();
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[task];
    entry.is_being_tried = false;
    if (!entry.is_forced && pause) entry.due = Now() + *pause;
    if (!entry.is_forced && !pause) entries_.erase(task);
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::shared_ptr<RetryTask>, Entry> entries_;
  bool has_thread_ = false;
};

}  // namespace

void KeepTrying(std::shared_ptr<RetryTask> task, bool at_once) {
  static Watcher& watcher = *new Watcher();
  watcher.Add(std::move(task), at_once);
}

}  // namespace profd
