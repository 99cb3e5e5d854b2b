#include "collector/perf/per_cpu/cpu_events.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "collector/perf/refusal.h"

namespace profd {

CpuEvents::CpuEvents(std::vector<CpuRing> rings)
    : rings_(std::move(rings)), counts_losses_(CountsLostRecords(rings_.front().owner)) {}

absl::Status CpuEvents::Open(const perf_event_attr& attributes, size_t ring,
                             const TargetFilter& filter, std::vector<Opened>& opened) const {
  ScopedFd event = OpenPerfEvent(attributes, /*tid=*/-1, rings_[ring].cpu);
  if (!event && errno == kCpuIsOffline) return absl::OkStatus();
  if (!event && errno == EACCES) return absl::PermissionDeniedError("profd lacks CAP_PERFMON");
  if (!event) return PerfRefusal(errno);
  if (!filter.ApplyTo(event)) return ErrnoError("cannot attach the BPF filter");
  opened.push_back({ring, std::move(event)});
  return absl::OkStatus();
}

absl::Status CpuEvents::Start(Opened opened, bool temporary) {
  if (!rings_[opened.ring].Start(opened.event)) return ErrnoError("cannot start sampling");
  (temporary ? temporary_ : events_).push_back(std::move(opened.event));
  return absl::OkStatus();
}

void CpuEvents::CloseAll() {
  Close(temporary_);
  Close(events_);
}

void CpuEvents::Close(std::vector<ScopedFd>& events) {
  for (const ScopedFd& event : events) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  lost_by_closed_events_ += LostBy(events);
  events.clear();
}

uint64_t CpuEvents::LostBy(const std::vector<ScopedFd>& events) const {
  if (!counts_losses_) return 0;
  uint64_t lost = 0;
  for (const ScopedFd& event : events) lost += ReadTotals(event).lost_records;
  return lost;
}

// A ring announces a loss only with its next record, and older kernels have only that count, which
// includes the other records.
uint64_t CpuEvents::Lost(OtherLosses others) const {
  const uint64_t lost =
      others.samples + lost_by_closed_events_ + LostBy(events_) + LostBy(temporary_);
  return std::max(lost + others.other_records, lost_as_announced_) - others.other_records;
}

}  // namespace profd
