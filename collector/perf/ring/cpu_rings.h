#pragma once

#include <vector>

#include "base/io/scoped_fd.h"
#include "base/io/scoped_mmap.h"
#include "base/status.h"
#include "collector/perf/ring/ring.h"

namespace profd {

// The kernel's records name an event by its id, which is never 0.
struct StartedEvent {
  ScopedFd fd;
  uint64_t id = 0;
};

// One CPU's ring. A silent event on profd itself owns it, so it outlives the events that write to
// it.
struct CpuRing {
  // No record is larger.
  static constexpr size_t kLargestRecord = size_t{64} << 10;

  int cpu = 0;
  ScopedFd owner;
  ScopedMmap memory;
  PerfRingReader reader;

  // Makes a disabled event on the same CPU write here, and enables it. If false, errno says why.
  bool Start(const ScopedFd& event) const;
  // Opens such an event, as OpenPerfEvent does, and starts it. If empty, errno says why.
  std::optional<StartedEvent> Open(const perf_event_attr& attributes, pid_t tid) const;
  // Whether it may have dropped a record. The kernel says so only once there is room again.
  bool IsNearlyFull(size_t largest_record = kLargestRecord);
};

// Gives `owner` a ring of that size. `cpu` is -1 for one that follows a thread. If empty, errno
// says why.
std::optional<CpuRing> MapRing(ScopedFd owner, int cpu, size_t bytes);

// The size for each of the sample rings, when nothing limits locked memory. Wakeups cost more than
// samples do, and a larger ring needs fewer.
size_t PreferredRingBytes(size_t cpu_count, Duration period);

// Maps a ring for each CPU, halving `preferred_bytes` until they fit the limit on locked memory.
absl::StatusOr<std::vector<CpuRing>> MapRings(const std::vector<int>& cpus, size_t preferred_bytes);

// The CPUs that are online and have no ring.
std::vector<int> CpusWithoutRing(const std::vector<CpuRing>& rings);
// Appends rings for those, of the same size as the first if they fit.
absl::Status AddMissingRings(std::vector<CpuRing>& rings);

size_t RingBytes(const CpuRing& ring);

// The largest copy with which the ring still covers the time that profd may wait for a CPU.
uint32_t AffordableStackCopy(const CpuRing& ring, Duration period);

// A sentence for `profctl status` if the rings are so small that they cost samples, else none.
std::vector<std::string> RingAdvice(const CpuRing& ring);

}  // namespace profd
