#include "collector/perf/thread_events.h"

#include <absl/container/flat_hash_set.h>
#include <sys/ioctl.h>

#include <thread>

#include "collector/perf/perf_event.h"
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
  // Returns 0, or the error number.
  const auto open_on = [&](pid_t tid) {
    for (const CpuRing& ring : rings) {
      ScopedFd event = OpenPerfEvent(attributes, tid, ring.cpu);
      uint64_t id = 0;
      if (!event || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0 || !ring.Start(event)) {
        return errno;
      }
      take(id, std::move(event));
    }
    return 0;
  };
  absl::flat_hash_set<pid_t> seen;
  for (int scan = 0, quiet_scans = 0; scan < kMaxThreadScans && quiet_scans < 2; ++scan) {
    if (quiet_scans > 0) std::this_thread::sleep_for(kCloneTime);
    ++quiet_scans;
    for (const pid_t tid : process.Threads()) {
      if (!seen.insert(tid).second) continue;
      quiet_scans = 0;
      const int error = open_on(tid);
      if (error != 0 && error != ESRCH && IsRunning(process, tid)) {
        return TargetRefusal(process, error);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace profd
