#include "collector/perf/ring/cpu_rings.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/refusal.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

constexpr size_t kMebi = size_t{1} << 20;
constexpr size_t kBudgetForAllCpus = 32 * kMebi;
constexpr size_t kLargestRing = 8 * kMebi;
constexpr size_t kComfortableRing = 2 * kMebi;
// Beyond this rate, a ring grows to cover as long a pause as before.
constexpr Duration kShortestUsualPeriod = std::chrono::microseconds(500);
constexpr size_t kMaxGrowth = 8;
constexpr size_t kBudgetAtHighRates = 256 * kMebi;
// Room for a few samples of the largest size.
constexpr size_t kSmallestRing = kMebi / 4;

size_t PageBytes() { return sysconf(_SC_PAGESIZE); }

// Empty if the memory cannot be locked.
absl::StatusOr<std::vector<CpuRing>> TryMapRings(const std::vector<int>& cpus, size_t bytes) {
  perf_event_attr attributes = SilentAttributes();
  attributes.watermark = 1;
  // The rest covers the time that profd may have to wait for a CPU.
  attributes.wakeup_watermark = std::min(bytes, kLargestRing) / 3;
  std::vector<CpuRing> rings;
  for (const int cpu : cpus) {
    ScopedFd owner = OpenPerfEvent(attributes, getpid(), cpu);
    if (!owner) return PerfRefusal(errno);
    std::optional<CpuRing> ring = MapRing(std::move(owner), cpu, bytes);
    if (!ring && (errno == EPERM || errno == ENOMEM)) return std::vector<CpuRing>();
    if (!ring) return ErrnoError("cannot map a perf ring");
    rings.push_back(*std::move(ring));
  }
  return rings;
}

}  // namespace

bool CpuRing::Start(const ScopedFd& event) const {
  return ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner.get()) == 0 &&
         ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) == 0;
}

std::optional<StartedEvent> CpuRing::Open(const perf_event_attr& attributes, pid_t tid) const {
  StartedEvent event{OpenPerfEvent(attributes, tid, cpu)};
  if (!event.fd || ioctl(event.fd.get(), PERF_EVENT_IOC_ID, &event.id) != 0 || !Start(event.fd)) {
    return std::nullopt;
  }
  return event;
}

bool CpuRing::IsNearlyFull(size_t largest_record) {
  reader.Refresh();
  return reader.free_bytes() <= largest_record;
}

std::optional<CpuRing> MapRing(ScopedFd owner, int cpu, size_t bytes) {
  ScopedMmap memory(PageBytes() + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, owner.get());
  if (!memory) return std::nullopt;
  const PerfRingReader reader(reinterpret_cast<perf_event_mmap_page*>(memory.data()),
                              Bytes(memory.data() + PageBytes(), bytes));
  return CpuRing{cpu, std::move(owner), std::move(memory), reader};
}

size_t PreferredRingBytes(size_t cpu_count, Duration period) {
  const size_t usual =
      std::clamp(std::bit_floor(kBudgetForAllCpus / cpu_count), kComfortableRing, kLargestRing);
  const size_t growth = std::clamp<size_t>(kShortestUsualPeriod / period, 1, kMaxGrowth);
  const size_t affordable = kBudgetAtHighRates / cpu_count;
  return std::max(usual, std::bit_floor(std::min(usual * growth, affordable)));
}

absl::StatusOr<std::vector<CpuRing>> MapRings(const std::vector<int>& cpus,
                                              size_t preferred_bytes) {
  for (size_t bytes = preferred_bytes; bytes >= kSmallestRing; bytes /= 2) {
    ASSIGN_OR_RETURN(std::vector<CpuRing> rings, TryMapRings(cpus, bytes));
    if (!rings.empty()) return rings;
  }
  return LockedMemoryRefusal(cpus.size() * (kSmallestRing + PageBytes()));
}

std::vector<int> CpusWithoutRing(const std::vector<CpuRing>& rings) {
  std::vector<int> cpus = OnlineCpus().value_or(std::vector<int>());
  for (const CpuRing& ring : rings) std::erase(cpus, ring.cpu);
  return cpus;
}

absl::Status AddMissingRings(std::vector<CpuRing>& rings) {
  const std::vector<int> cpus = CpusWithoutRing(rings);
  if (cpus.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<CpuRing> added, MapRings(cpus, RingBytes(rings.front())));
  std::ranges::move(added, std::back_inserter(rings));
  return absl::OkStatus();
}

size_t RingBytes(const CpuRing& ring) { return ring.memory.size() - PageBytes(); }

uint32_t AffordableStackCopy(const CpuRing& ring, Duration period) {
  constexpr auto kTimeToCover = std::chrono::milliseconds(30);
  const size_t samples = std::max<size_t>(kTimeToCover / period, 8);
  return std::clamp<size_t>(std::bit_floor(RingBytes(ring) / samples),
                            SamplerConfig().stack_copy_bytes, kLargestPerfStackCopy);
}

std::vector<std::string> RingAdvice(const CpuRing& ring) {
  if (RingBytes(ring) >= kComfortableRing) return {};
  return {"The limit on locked memory leaves only " + FormatSize(RingBytes(ring)) +
          " for each CPU's ring, so samples cost more and are lost sooner. Raise it with "
          "`ulimit -l`."};
}

}  // namespace profd
