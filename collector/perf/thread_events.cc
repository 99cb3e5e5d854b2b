#include "collector/perf/thread_events.h"

#include <absl/container/flat_hash_set.h>

#include <thread>

#include "collector/perf/refusal.h"

namespace profd {
namespace {

// A process that starts threads without pause never shows the same list twice.
constexpr int kMaxThreadScans = 32;
// Longer than a clone takes from copying its creator's events to appearing in /proc.
constexpr auto kCloneTime = std::chrono::microseconds(200);

// The kernel refuses an exiting thread in several ways.
bool IsRunning(const Process& process, pid_t tid) {
  const absl::StatusOr<ProcStatus> status = process.ThreadStatus(tid);
  return status.ok() ? status->has_memory : absl::IsResourceExhausted(status.status());
}

}  // namespace

absl::Status OpenOnAllThreads(const Process& process, const perf_event_attr& attributes,
                              std::span<const CpuRing> rings,
                              absl::FunctionRef<void(uint64_t id, ScopedFd event)> take) {
  absl::flat_hash_set<pid_t> seen;
  for (int scan = 0, quiet_scans = 0; scan < kMaxThreadScans && quiet_scans < 2; ++scan) {
    if (quiet_scans > 0) std::this_thread::sleep_for(kCloneTime);
    ++quiet_scans;
    for (const pid_t tid : process.Threads()) {
      if (!seen.insert(tid).second) continue;
      quiet_scans = 0;
      for (const CpuRing& ring : rings) {
        std::optional<StartedEvent> event = ring.Open(attributes, tid);
        if (!event) {
          const int error = errno;
          if (error != ESRCH && IsRunning(process, tid)) return TargetRefusal(process, error);
          break;
        }
        take(event->id, std::move(event->fd));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace profd
