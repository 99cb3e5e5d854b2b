#include "collector/perf/breakpoint_bursts.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>

#include "collector/perf/perf_event.h"
#include "collector/perf/ring/cpu_rings.h"

namespace profd {
namespace {

// Of each thread's time. It leaves a margin below 5%, since a hit also cools the target's caches.
constexpr double kBudget = 0.03;
constexpr int kMaxHitsPerBurst = 32;
constexpr size_t kMaxThreads = 64;
// A ring holds a whole burst, so no hit is lost.
constexpr size_t kRingBytesPerHit = 16 * 1024;
constexpr uint32_t kStackCopyBytes = kRingBytesPerHit - 512;

absl::Status Refusal(int error) {
  if (error == ESRCH) return absl::NotFoundError("the thread has exited");
  if (error == ENOSPC) {
    return absl::FailedPreconditionError(
        "its hardware breakpoints are in use. Detach the debugger or the other profiler");
  }
  return ErrnoError("cannot set a hardware breakpoint", error);
}

struct Hit {
  SampleEvent event;
  // The ring's copy is overwritten by the next burst.
  std::vector<uint8_t> stack;
  double calls = 0;
};

[[gnu::noinline]] void CalibrationPoint() { asm volatile(""); }

}  // namespace

// One thread's breakpoints, and the ring that they share.
class BreakpointBursts::Thread {
 public:
  // RESOURCE_EXHAUSTED if the ring cannot be locked in memory.
  static absl::StatusOr<std::unique_ptr<Thread>> Open(pid_t tid,
                                                      const std::vector<VirtualAddress>& addresses,
                                                      int hits_per_burst) {
    ScopedFd owner = OpenPerfEvent(SilentAttributes(), tid, /*cpu=*/-1);
    if (!owner) return Refusal(errno);
    std::optional<CpuRing> ring =
        MapRing(std::move(owner), /*cpu=*/-1, hits_per_burst * kRingBytesPerHit);
    if (!ring) {
      return absl::ResourceExhaustedError(
          "the limit on locked memory leaves no room for its ring. Raise it with `ulimit -l`");
    }
    auto thread = std::make_unique<Thread>(tid, *std::move(ring));
    const int max_hits = hits_per_burst / static_cast<int>(addresses.size());
    for (const VirtualAddress address : addresses) {
      RETURN_IF_ERROR(thread->Reopen(thread->breakpoints_.emplace_back(address, max_hits)));
    }
    return thread;
  }

  Thread(pid_t tid, CpuRing ring) : tid_(tid), ring_(std::move(ring)) {}

  // On recent kernels, a breakpoint that has reached its limit never fires again. One that has been
  // hit could reach it at any moment, so it is replaced, and not topped up.
  void Arm() {
    for (Breakpoint& breakpoint : breakpoints_) {
      if (breakpoint.used > 0 && !Reopen(breakpoint).ok()) continue;
      if (std::exchange(breakpoint.is_armed, true)) continue;
      armed_at_ = Now();
      ioctl(breakpoint.event.get(), PERF_EVENT_IOC_REFRESH, breakpoint.max_hits);
    }
  }

  // Hits count only while all the breakpoints were armed, or the rare calls would look common.
  void Collect(std::vector<Hit>& hits) {
    const MonoTime now = Now();
    MonoTime disarmed_at = now;
    const size_t first = hits.size();
    for (ring_.reader.Refresh(); ring_.reader.Peek(); ring_.reader.Pop()) {
      if (ring_.reader.Peek()->type() != PERF_RECORD_SAMPLE) continue;
      const SampleEvent hit = ring_.reader.Peek()->ToSample();
      const auto breakpoint = std::ranges::find(breakpoints_, hit.state.registers[kProgramCounter],
                                                &Breakpoint::address);
      if (breakpoint == breakpoints_.end()) continue;
      const MonoTime time = hit.origin.time;
      if (time >= armed_at_ && time <= disarmed_at) {
        hits.push_back({hit, {hit.state.stack.begin(), hit.state.stack.end()}});
      }
      if (++breakpoint->used >= breakpoint->max_hits) disarmed_at = std::min(disarmed_at, time);
    }
    ring_.reader.Release();
    const double calls = std::chrono::duration<double>(now - armed_at_) /
                         std::max(disarmed_at - armed_at_, Duration(1));
    for (Hit& hit : std::span(hits).subspan(first)) hit.calls = calls;
    armed_at_ = now;
  }

 private:
  struct Breakpoint {
    VirtualAddress address = 0;
    int max_hits = 0;
    int used = 0;
    bool is_armed = false;
    ScopedFd event;
  };

  // It stays off until Arm.
  absl::Status Reopen(Breakpoint& breakpoint) {
    breakpoint.event.Reset();
    breakpoint.event =
        OpenPerfEvent(BreakpointAttributes(breakpoint.address, kStackCopyBytes), tid_, /*cpu=*/-1);
    if (!breakpoint.event ||
        ioctl(breakpoint.event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_.owner.get()) != 0) {
      return Refusal(errno);
    }
    breakpoint.used = 0;
    breakpoint.is_armed = false;
    return absl::OkStatus();
  }

  const pid_t tid_;
  CpuRing ring_;
  std::vector<Breakpoint> breakpoints_;
  MonoTime armed_at_;
};

absl::StatusOr<std::unique_ptr<BreakpointBursts>> BreakpointBursts::Start(
    const ProcDir& process, std::vector<VirtualAddress> addresses) {
  // The cost differs tenfold between bare metal and virtual machines.
  std::array<Duration, 2 * kMaxAddresses> costs{};
  {
    ASSIGN_OR_RETURN(const auto self,
                     Thread::Open(gettid(), {reinterpret_cast<VirtualAddress>(&CalibrationPoint)},
                                  costs.size()));
    self->Arm();
    for (Duration& cost : costs) {
      const MonoTime before = Now();
      CalibrationPoint();
      cost = Now() - before;
    }
  }
  std::ranges::sort(costs);
  std::unique_ptr<BreakpointBursts> bursts(
      new BreakpointBursts(std::move(addresses), costs[costs.size() / 2]));
  bursts->FollowThreads(process);
  if (bursts->threads_.empty()) RETURN_IF_ERROR(bursts->refusal_);
  return bursts;
}

BreakpointBursts::BreakpointBursts(std::vector<VirtualAddress> addresses, Duration hit_cost)
    : addresses_(std::move(addresses)), hit_cost_(hit_cost), hits_per_burst_(kMaxHitsPerBurst) {}

BreakpointBursts::~BreakpointBursts() = default;

void BreakpointBursts::FollowThreads(const ProcDir& process) {
  const std::vector<pid_t> tids = process.Threads();
  absl::erase_if(threads_, [&](const auto& it) { return std::ranges::count(tids, it.first) == 0; });
  for (const pid_t tid : tids) {
    if (threads_.contains(tid)) continue;
    if (threads_.size() == kMaxThreads) {
      refusal_ = absl::OutOfRangeError("only " + std::to_string(kMaxThreads) + " are watched");
      return;
    }
    absl::StatusOr<std::unique_ptr<Thread>> thread = Thread::Open(tid, addresses_, hits_per_burst_);
    if (thread.ok()) {
      threads_[tid] = *std::move(thread);
    } else if (absl::IsResourceExhausted(thread.status()) &&
               hits_per_burst_ > kMaxHitsPerBurst / 8) {
      // The next burst has shorter rings for all.
      hits_per_burst_ /= 2;
      threads_.clear();
      return;
    } else if (!absl::IsNotFound(thread.status())) {
      refusal_ = thread.status();
    }
  }
}

void BreakpointBursts::Poll(const ProcDir& process, Visitor visit) {
  if (Now() < next_burst_) return;
  Finish(visit);
  FollowThreads(process);
  for (const auto& [tid, thread] : threads_) thread->Arm();
  // At a fixed interval, a program that keeps time would always be caught at the same point.
  const double pause = std::uniform_real_distribution(0.5, 1.5)(random_) / kBudget;
  next_burst_ = Now() + std::chrono::duration_cast<Duration>(pause * hits_per_burst_ * hit_cost_);
}

void BreakpointBursts::Finish(Visitor visit) {
  std::vector<Hit> hits;
  for (const auto& [tid, thread] : threads_) thread->Collect(hits);
  std::ranges::sort(hits, {}, [](const Hit& hit) { return hit.event.origin.time; });
  for (Hit& hit : hits) {
    hit.event.state.stack = hit.stack;
    visit(hit.event, hit.calls);
  }
}

}  // namespace profd
