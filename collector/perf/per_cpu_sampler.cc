#include "collector/perf/per_cpu_sampler.h"

#include <absl/container/flat_hash_set.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <climits>

#include "collector/perf/cpu_rings.h"
#include "collector/perf/dart_channel.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/refusal.h"
#include "collector/perf/short_copies.h"
#include "collector/perf/target_filter.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

constexpr size_t kProcessRingBytes = 512 * 1024;
constexpr size_t kLargestProcessRecord = PATH_MAX + 256;

// A ring for each CPU, and the events that write to them. There are none while nothing is attached.
struct Channel {
  std::vector<CpuRing> rings;
  std::vector<ScopedFd> events;
  uint64_t lost_by_closed_events = 0;
  uint64_t lost_as_announced = 0;

  // What other events that write to these rings have lost.
  struct OtherLosses {
    uint64_t samples = 0;
    uint64_t other_records = 0;
  };

  // A ring announces a loss only with its next record, and older kernels have only that count,
  // which includes the other records.
  uint64_t Lost(OtherLosses others) const {
    uint64_t lost = others.samples + lost_by_closed_events;
    for (const ScopedFd& event : events) lost += ReadTotals(event).lost_records;
    return std::max(lost + others.other_records, lost_as_announced) - others.other_records;
  }

  void CloseEvents() {
    for (const ScopedFd& event : events) {
      ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
      lost_by_closed_events += ReadTotals(event).lost_records;
    }
    events.clear();
  }
};

// Process records have rings of their own, so that a flood of samples cannot push out the mapping
// that later samples need, and so that each loss is counted under its true cause.
class PerCpuSampler final : public Sampler {
 public:
  PerCpuSampler(const SamplerConfig& config, TargetFilter filter, std::vector<CpuRing> sample_rings,
                std::vector<CpuRing> process_rings)
      : config_(config), filter_(std::move(filter)) {
    samples_.rings = std::move(sample_rings);
    processes_.rings = std::move(process_rings);
    counts_losses_ = CountsLostRecords(samples_.rings.front().owner);
    for (Channel* channel : {&samples_, &processes_}) {
      for (CpuRing& ring : channel->rings) readers_.push_back(&ring.reader);
    }
  }

  // Fails where the kernel would refuse the events, without sampling anything.
  absl::Status Probe() const { return Open(SamplingAttributes(config_, true), samples_).status(); }

  absl::Status Attach(const ProcDir& process) override {
    absl::Status status = roots_.empty() ? StartEvents() : absl::OkStatus();
    if (status.ok()) status = filter_.Add(process.pid());
    if (status.ok()) roots_.insert(process.pid());
    if (roots_.empty()) StopEvents();
    return status;
  }

  void Detach(const ProcessFamily& family) override {
    for (const ProcDir* member : family.members) filter_.Remove(member->pid());
    if (family.members.empty()) filter_.Remove(family.root);
    roots_.erase(family.root);
    if (roots_.empty()) StopEvents();
  }

  void Release(pid_t pid) override { filter_.Remove(pid); }

  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> /*families*/) override {
    if (!roots_.empty()) RETURN_IF_ERROR(Replace(samples_, SamplingAttributes(config, true)));
    config_ = config;
    short_copies_.Configure(config_, samples_.rings, filter_);
    return absl::OkStatus();
  }

  absl::Status StartReadingDartTags(pid_t pid, const DartProbe& probe) override {
    RETURN_IF_ERROR(dart_.Open(samples_.rings, filter_));
    return filter_.AddDartProbe(pid, probe);
  }

  void StopReadingDartTags(pid_t pid) override { filter_.RemoveDartProbe(pid); }

  void Drain(MonoTime until, EventSink& sink) override {
    bool missed = false;
    for (CpuRing& ring : processes_.rings) {
      ring.reader.Refresh();
      missed |= ring.reader.free_bytes() < kLargestProcessRecord;
    }
    const auto deliver = [&](size_t ring, const Record& record) {
      const bool of_samples = ring < samples_.rings.size();
      switch (record.type()) {
        case PERF_RECORD_SAMPLE:
          if (!of_samples || dart_.Take(ring, record)) break;
          ++delivered_;
          sink.OnSample(dart_.Complete(ring, record.ToSample(short_copies_.Wrote(ring, record))));
          break;
        case PERF_RECORD_LOST:
          (of_samples ? samples_ : processes_).lost_as_announced += record.LostCount();
          missed |= !of_samples;
          saw_loss_ = true;
          dart_.Forget(ring);
          break;
        case PERF_RECORD_THROTTLE:
          ++losses_.throttles;
          break;
        default:
          record.DeliverProcessEvent(sink);
      }
    };
    MergeRings(readers_, until, deliver, [&] { sink.Settle(); });
    saw_loss_ |= missed;
    if (missed) sink.OnEventsMissed();
  }

  std::vector<int> WakeDescriptors() const override {
    std::vector<int> descriptors;
    for (const Channel* channel : {&samples_, &processes_}) {
      for (const CpuRing& ring : channel->rings) descriptors.push_back(ring.owner.get());
    }
    return descriptors;
  }

  std::optional<uint64_t> CountTaken() override {
    return taken_ = counts_losses_ ? filter_.CountKept() : std::nullopt;
  }

  // Each read of an event interrupts its CPU and waits for it, so there must be a sign of loss.
  SamplerLosses Losses() override {
    if (std::exchange(saw_loss_, false) || !taken_ || *taken_ > delivered_ + losses_.ring_full) {
      losses_.ring_full =
          samples_.Lost({.samples = short_copies_.Lost(), .other_records = dart_.Lost()});
      losses_.process_records = processes_.Lost({});
    }
    return losses_;
  }

  SamplerInfo Info() const override {
    return {.name = "perf",
            .events = "per-cpu",
            .samples_kernel = true,
            .ring_bytes = RingBytes(samples_.rings.front()),
            .affordable_stack_copy = AffordableStackCopy(samples_.rings.front(), config_.period),
            .advice = RingAdvice(samples_.rings.front())};
  }

 private:
  // Opens a disabled event on each CPU. None is ever enabled without the filter.
  absl::StatusOr<std::vector<ScopedFd>> Open(const perf_event_attr& attributes,
                                             const Channel& channel) const {
    std::vector<ScopedFd> events;
    for (const CpuRing& ring : channel.rings) {
      ScopedFd event = OpenPerfEvent(attributes, /*tid=*/-1, ring.cpu);
      if (!event && errno == EACCES) return absl::PermissionDeniedError("profd lacks CAP_PERFMON");
      if (!event) return PerfRefusal(errno);
      if (!filter_.ApplyTo(event)) return ErrnoError("cannot attach the BPF filter");
      events.push_back(std::move(event));
    }
    return events;
  }

  absl::Status Replace(Channel& channel, const perf_event_attr& attributes) {
    ASSIGN_OR_RETURN(std::vector<ScopedFd> events, Open(attributes, channel));
    channel.CloseEvents();
    channel.events = std::move(events);
    for (size_t i = 0; i < channel.rings.size(); ++i) {
      if (!channel.rings[i].Start(channel.events[i])) return ErrnoError("cannot start sampling");
    }
    return absl::OkStatus();
  }

  absl::Status StartEvents() {
    perf_event_attr process_records = SilentAttributes();
    AddProcessRecords(process_records);
    RETURN_IF_ERROR(Replace(processes_, process_records));
    short_copies_.Configure(config_, samples_.rings, filter_);
    return Replace(samples_, SamplingAttributes(config_, true));
  }

  void StopEvents() {
    samples_.CloseEvents();
    processes_.CloseEvents();
  }

  SamplerConfig config_;
  TargetFilter filter_;
  Channel samples_;
  Channel processes_;
  DartChannel dart_;
  ShortCopies short_copies_;
  // The sample rings first.
  std::vector<PerfRingReader*> readers_;
  absl::flat_hash_set<pid_t> roots_;
  SamplerLosses losses_;
  // As of the last CountTaken.
  std::optional<uint64_t> taken_;
  uint64_t delivered_ = 0;
  bool saw_loss_ = false;
  bool counts_losses_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sampler>> CreatePerCpuSampler(const SamplerConfig& config) {
  ASSIGN_OR_RETURN(TargetFilter filter, TargetFilter::Load(config.follow_children));
  ASSIGN_OR_RETURN(const std::vector<int> cpus, OnlineCpus());
  ASSIGN_OR_RETURN(auto process_rings, MapRings(cpus, kProcessRingBytes));
  ASSIGN_OR_RETURN(auto sample_rings,
                   MapRings(cpus, PreferredRingBytes(cpus.size(), config.period)));
  auto sampler = std::make_unique<PerCpuSampler>(config, std::move(filter), std::move(sample_rings),
                                                 std::move(process_rings));
  RETURN_IF_ERROR(sampler->Probe());
  return sampler;
}

}  // namespace profd
