#include "base/io/io_deadline.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "base/io/file.h"
#include "base/scheduling.h"

namespace profd {
namespace {

constexpr size_t kMaxLeftBehind = 256;
constexpr size_t kMaxIdleHelpers = 4;
constexpr auto kWaitForACpu = std::chrono::milliseconds(10);

thread_local IoDeadline* current_deadline = nullptr;
thread_local uint64_t failures_on_this_thread = 0;

// How long the call took, apart from waiting for a CPU. Only one that is slow is looked into.
Duration TimeTaken(const std::function<void()>& call, Duration& cpu_so_far) {
  constexpr auto kQuick = std::chrono::microseconds(200);
  const MonoTime start = Now();
  const int64_t sleeps = TimesSlept();
  call();
  const Duration taken = Now() - start;
  if (taken < kQuick) {
    cpu_so_far += taken;
    return taken;
  }
  const Duration before = std::exchange(cpu_so_far, CpuTime());
  return TimesSlept() != sleeps ? taken : std::clamp(cpu_so_far - before, Duration(), taken);
}

// A thread that has yet to give its id has yet to get a CPU.
bool IsRunnable(pid_t tid) {
  const std::string stat =
      ReadFile("/proc/self/task/" + std::to_string(tid) + "/stat").value_or("");
  return tid == 0 || stat.find(") R ") != std::string::npos;
}

// The helper threads. It is never destroyed, since one of them may outlast main.
class Helpers {
 public:
  static Helpers& Get() {
    static Helpers& helpers = *new Helpers();
    return helpers;
  }

  // A forked child has none of the threads, and makes its calls directly.
  bool are_here() const { return process_ == getpid(); }

  // Returns how long the call took, and nothing if it failed.
  std::optional<Duration> Run(IoKey io_key, Duration limit, std::function<void()> call) {
    std::unique_lock lock(mutex_);
    if (left_behind_.contains(io_key) || left_behind_.size() >= kMaxLeftBehind) return std::nullopt;
    const std::shared_ptr<Helper> helper = HireLocked();
    if (helper == nullptr) return std::nullopt;
    helper->call = std::move(call);
    helper->state = Helper::State::kAsked;
    helper->has_returned = false;
    lock.unlock();
    helper->asked.notify_one();
    lock.lock();
    const auto is_done = [&] { return helper->state == Helper::State::kIdle; };
    for (Duration wait = limit; !helper->done.wait_for(lock, wait, is_done); wait = kWaitForACpu) {
      if (helper->state != Helper::State::kCalling || IsRunnable(helper->tid)) continue;
      // It may be asleep only on the lock that this thread holds.
      if (helper->has_returned) continue;
      helper->left_behind_for = io_key;
      left_behind_.insert(io_key);
      return std::nullopt;
    }
    const Duration taken = helper->taken;
    if (idle_.size() < kMaxIdleHelpers) {
      idle_.push_back(helper);
    } else {
      helper->state = Helper::State::kDismissed;
      helper->asked.notify_one();
    }
    return taken;
  }

  void Close(IoKey io_key, int fd) {
    const std::lock_guard lock(mutex_);
    const auto [queue, is_new] = closing_.try_emplace(io_key);
    queue->second.push_back(fd);
    if (is_new && !TryStart([this, io_key] { CloseAll(io_key); })) closing_.erase(queue);
  }

  size_t left_behind() {
    const std::lock_guard lock(mutex_);
    return left_behind_.size();
  }

 private:
  struct Helper {
    enum class State { kIdle, kAsked, kCalling, kDismissed };

    State state = State::kIdle;
    std::atomic<bool> has_returned = false;
    std::function<void()> call;
    std::condition_variable asked;
    std::condition_variable done;
    pid_t tid = 0;
    Duration taken{};
    std::optional<IoKey> left_behind_for;
  };

  static bool TryStart(std::function<void()> work) {
    try {
      std::thread(std::move(work)).detach();
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  std::shared_ptr<Helper> HireLocked() {
    if (idle_.empty()) {
      auto helper = std::make_shared<Helper>();
      return TryStart([this, helper] { Serve(*helper); }) ? helper : nullptr;
    }
    std::shared_ptr<Helper> helper = std::move(idle_.back());
    idle_.pop_back();
    return helper;
  }

  void Serve(Helper& helper) {
    pthread_setname_np(pthread_self(), "profd-helper");
    AskForPromptWakeups();
    const DirectCalls direct;
    std::unique_lock lock(mutex_);
    helper.tid = gettid();
    Duration cpu_so_far{};
    while (true) {
      helper.asked.wait(lock, [&] { return helper.state != Helper::State::kIdle; });
      if (helper.state == Helper::State::kDismissed) return;
      helper.state = Helper::State::kCalling;
      std::function<void()> call = std::exchange(helper.call, nullptr);
      lock.unlock();
      const Duration taken = TimeTaken(std::exchange(call, nullptr), cpu_so_far);
      helper.has_returned = true;
      lock.lock();
      if (helper.left_behind_for) {
        left_behind_.erase(left_behind_.find(*helper.left_behind_for));
        return;
      }
      helper.taken = taken;
      helper.state = Helper::State::kIdle;
      lock.unlock();
      helper.done.notify_one();
      lock.lock();
    }
  }

  void CloseAll(IoKey io_key) {
    pthread_setname_np(pthread_self(), "profd-helper");
    std::unique_lock lock(mutex_);
    for (std::vector<int>& queue = closing_[io_key]; !queue.empty();) {
      const std::vector<int> descriptors = std::exchange(queue, {});
      lock.unlock();
      for (const int fd : descriptors) close(fd);
      lock.lock();
    }
    closing_.erase(io_key);
  }

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<std::shared_ptr<Helper>> idle_;
  std::multiset<IoKey> left_behind_;
  std::map<IoKey, std::vector<int>> closing_;
};

}  // namespace

IoDeadline::Scope::Scope(IoDeadline& deadline)
    : outer_(std::exchange(current_deadline, &deadline)) {}

IoDeadline::Scope::~Scope() { current_deadline = outer_; }

bool IoDeadline::Run(std::function<void()> call) {
  if (TryRun(std::move(call))) return true;
  ++failures_on_this_thread;
  return false;
}

bool IoDeadline::TryRun(std::function<void()> call) {
  if (limit_ == kEndless || !Helpers::Get().are_here()) {
    call();
    return true;
  }
  if (waited_ >= limit_) return false;
  const MonoTime start = Now();
  const std::optional<Duration> taken =
      Helpers::Get().Run(io_key_, limit_ - waited_, std::move(call));
  waited_ += taken.value_or(Now() - start);
  return taken.has_value();
}

IoDeadline* IoDeadline::Current() { return current_deadline; }

size_t IoDeadline::CallsLeftBehind() { return Helpers::Get().left_behind(); }

StallWatch::StallWatch() : failures_before_(failures_on_this_thread) {}

bool StallWatch::stalled() const { return failures_on_this_thread != failures_before_; }

absl::Status Stalled(const std::string& name) {
  return absl::DeadlineExceededError(name + " does not answer");
}

void CloseInBackground(IoKey io_key, int fd) {
  if (Helpers::Get().are_here()) return Helpers::Get().Close(io_key, fd);
  close(fd);
}

}  // namespace profd
