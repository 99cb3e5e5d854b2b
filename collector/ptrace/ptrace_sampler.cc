#include "collector/ptrace/ptrace_sampler.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <condition_variable>
#include <csignal>
#include <list>
#include <thread>

#include "collector/ptrace/polled_process.h"
#include "collector/threads/trace_refusal.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr uint32_t kLargestStackCopy = 1 << 20;
// While nothing runs, polls slow down to a hundredth of the time since anything did.
constexpr int kIdleSlowdown = 100;
constexpr Duration kLongestIdlePoll = milliseconds(10);
constexpr auto kLongestSleep = milliseconds(50);
// Nobody asks for those of children that were not followed.
constexpr size_t kMaxTimesAtExit = 8192;

struct Family {
  // A list, because children are added while it is walked.
  std::list<std::unique_ptr<PolledProcess>> members;
  bool follows_children = true;
  // The CPU time of members that have exited. It will show again once their parents wait for them.
  Duration not_yet_reaped{};
  // In this round.
  Duration reaped{};
};

class PtraceSampler final : public Sampler {
 public:
  explicit PtraceSampler(const SamplerConfig& config)
      : config_(config), thread_([this] { Run(); }) {}

  ~PtraceSampler() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    attached_.notify_one();
    thread_.join();
  }

  absl::Status Attach(const Process& process, pid_t root, bool follow_children) override {
    if (process.pid() == getpid()) {
      return absl::FailedPreconditionError("profd cannot trace itself. Use a second profd");
    }
    RETURN_IF_ERROR(CheckMayTrace(*process.proc_dir()));
    const std::lock_guard lock(mutex_);
    std::unique_ptr<PolledProcess> polled = PolledProcess::Start(process.pid(), 0, events_);
    if (polled == nullptr) {
      return absl::NotFoundError(absl::StrCat("process ", process.pid(), " has exited"));
    }
    // It may be a child that has been found, and not yet announced.
    if (!roots_.emplace(process.pid(), root).second) return absl::OkStatus();
    families_[root].members.push_back(std::move(polled));
    families_[root].follows_children = follow_children;
    attached_.notify_one();
    return absl::OkStatus();
  }

  void Detach(const ProcessFamily& family) override {
    const std::lock_guard lock(mutex_);
    const auto detached = families_.extract(family.root);
    if (detached.empty()) return;
    for (const auto& member : detached.mapped().members) roots_.erase(member->dir().pid());
  }

  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> /*families*/) override {
    const std::lock_guard lock(mutex_);
    config_ = config;
    return absl::OkStatus();
  }

  void Drain(MonoTime until, EventSink& sink) override { events_.Drain(until, sink); }
  std::vector<int> WakeDescriptors() const override { return {events_.wake_fd()}; }

  std::optional<Duration> TakeCpuTimeAtExit(pid_t pid) override {
    const std::lock_guard lock(mutex_);
    const auto time = times_at_exit_.extract(pid);
    return time.empty() ? std::nullopt : std::optional(time.mapped());
  }

  FamilyTimes TakeFamilyCpuTimes() override {
    const std::lock_guard lock(times_mutex_);
    return std::exchange(family_times_, {});
  }

  SamplerLosses Losses() override { return {.ring_full = events_.dropped_samples()}; }

  SamplerInfo Info() const override {
    return {.name = "ptrace",
            .samples_kernel = true,
            .counts_cpu_time = true,
            .stops_threads = true,
            .blind_spot =
                "threads that ptrace found too late, or could not stop. "
                "Use --sampler=perf where it is allowed",
            .affordable_stack_copy = kLargestStackCopy,
            .advice = {absl::StrCat("The ptrace sampler ", kPtraceRisk,
                                    ". Use --sampler=perf where it is allowed.")}};
  }

 private:
  void Run() {
    pthread_setname_np(pthread_self(), "profd-ptrace");
    prctl(PR_SET_TIMERSLACK, 1);
    Tracer tracer;
    Pace pace(/*parts=*/2);
    while (true) {
      tracer.SleepUntil(std::min(pace.next(), Now() + kLongestSleep));
      std::unique_lock lock(mutex_);
      attached_.wait(lock, [&] { return stopping_ || !families_.empty() || tracer.holds_any(); });
      if (stopping_) return;
      if (!pace.due()) continue;
      const Duration idle = std::min((Now() - last_ran_) / kIdleSlowdown, kLongestIdlePoll);
      pace.Run(std::max(config_.period, idle), [&] { PollAll(tracer); });
      lock.unlock();
      // A round can take longer than the period, and the ingest thread may be waiting for the lock.
      if (pace.due()) tracer.SleepUntil(Now() + std::chrono::microseconds(50));
    }
  }

  void PollAll(Tracer& tracer) {
    bool any_reaped = false;
    for (auto& [root, family] : families_) {
      Poll(root, family, tracer);
      for (const auto& process : family.members) family.reaped += process->TakeChildrenTime();
      any_reaped |= family.reaped > Duration();
    }
    for (auto& [root, family] : families_) RemoveExited(root, family, any_reaped);
    // What parents have reaped beyond the members' own time is that of children never seen.
    for (auto& [root, family] : families_) {
      const Duration of_members = std::min(family.reaped, family.not_yet_reaped);
      const Duration unseen = std::exchange(family.reaped, {}) - of_members;
      family.not_yet_reaped -= of_members;
      if (unseen == Duration() || !family.follows_children) continue;
      const std::lock_guard lock(times_mutex_);
      family_times_[root].unseen += unseen;
    }
  }

  void RemoveExited(pid_t root, Family& family, bool any_reaped) {
    family.members.remove_if([&](const std::unique_ptr<PolledProcess>& process) {
      if (any_reaped) process->NoticeIfReaped();
      if (!process->has_exited()) return false;
      const pid_t pid = process->dir().pid();
      // The parent of one that was attached by itself may be in another family.
      const auto parent = roots_.find(process->parent());
      if (pid != root || parent != roots_.end()) {
        families_.at(pid != root ? root : parent->second).not_yet_reaped +=
            process->lifetime_cpu_time();
      }
      if (times_at_exit_.size() >= kMaxTimesAtExit) times_at_exit_.clear();
      times_at_exit_[pid] = process->own_time();
      roots_.erase(pid);
      return true;
    });
  }

  void Poll(pid_t root, Family& family, Tracer& tracer) {
    for (const std::unique_ptr<PolledProcess>& process : family.members) {
      process->Sample(tracer, config_);
      for (const pid_t pid : process->Survey(family.follows_children)) {
        if (roots_.contains(pid)) continue;
        std::unique_ptr<PolledProcess> child =
            PolledProcess::Start(pid, process->dir().pid(), events_);
        if (child == nullptr) continue;
        roots_.emplace(pid, root);
        family.members.push_back(std::move(child));
      }
      last_ran_ = std::max(last_ran_, process->last_ran());
    }
  }

  EventQueue events_;
  std::mutex times_mutex_;
  FamilyTimes family_times_;

  // The tracing thread holds it for each round.
  std::mutex mutex_;
  std::condition_variable attached_;
  SamplerConfig config_;
  absl::flat_hash_map<pid_t, Family> families_;
  // Of each member, by its pid.
  absl::flat_hash_map<pid_t, pid_t> roots_;
  absl::flat_hash_map<pid_t, Duration> times_at_exit_;
  MonoTime last_ran_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Sampler> CreatePtraceSampler(const SamplerConfig& config) {
  // The kernel tells of each stop with this signal, unless it is ignored.
  signal(SIGCHLD, SIG_DFL);
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &child, nullptr);
  return std::make_unique<PtraceSampler>(config);
}

}  // namespace profd
