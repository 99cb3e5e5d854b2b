#include "collector/perf/per_cpu/per_cpu_sampler.h"

#include <absl/container/flat_hash_set.h>

#include <climits>

#include "collector/perf/named_events.h"
#include "collector/perf/per_cpu/cpu_events.h"
#include "collector/perf/per_cpu/filter_settings.h"
#include "collector/perf/per_cpu/probe_channel.h"
#include "collector/perf/per_cpu/target_filter.h"
#include "collector/perf/sample_clock.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

constexpr size_t kProcessRingBytes = 512 * 1024;
constexpr size_t kLargestProcessRecord = PATH_MAX + 256;

// Process records have rings of their own, so that a flood of samples cannot push out the mapping
// that later samples need, and so that each loss is counted under its true cause.
class PerCpuSampler final : public Sampler {
 public:
  PerCpuSampler(const SamplerConfig& config, TargetFilter filter, std::vector<CpuRing> sample_rings,
                std::vector<CpuRing> process_rings)
      : config_(config),
        filter_(std::move(filter)),
        samples_(std::move(sample_rings)),
        processes_(std::move(process_rings)) {}

  // Fails where the kernel would refuse the events, without sampling anything.
  absl::Status Probe() const {
    std::vector<CpuEvents::Opened> opened;
    return samples_.Open(SamplingAttributes(config_, true), 0, filter_, opened);
  }

  absl::Status Attach(const Process& process, pid_t root, bool follow_children) override {
    absl::Status status = roots_.empty() ? StartEvents() : absl::OkStatus();
    if (status.ok()) status = filter_.Add(process.pid(), follow_children);
    if (status.ok()) roots_.insert(root);
    if (roots_.empty()) StopEvents();
    return status;
  }

  void Detach(const ProcessFamily& family) override {
    for (const Process* member : family.members) filter_.Remove(member->pid());
    if (family.members.empty()) filter_.Remove(family.root);
    roots_.erase(family.root);
    if (roots_.empty()) StopEvents();
  }

  void Include(pid_t pid) override { filter_.Add(pid, /*follow_children=*/true).IgnoreError(); }
  void Release(pid_t pid) override { filter_.Remove(pid); }

  bool HaveCpusChanged() override { return filter_.CountHotplugSteps() != hotplug_steps_; }

  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> /*families*/) override {
    // A CPU that is still on its way takes a later step, and so brings this about again.
    const uint64_t steps = filter_.CountHotplugSteps();
    const bool cpus_changed = steps != hotplug_steps_;
    if (cpus_changed) RETURN_IF_ERROR(FollowCpus());
    if (!roots_.empty()) RETURN_IF_ERROR(StartClocks(config));
    config_ = config;
    hotplug_steps_ = steps;
    OfferShortCopies(/*reopen=*/cpus_changed);
    if (cpus_changed && probes_.is_open()) {
      // A sample without its probe's data counts as a lost tag.
      probes_.Open(samples_.rings(), filter_, /*reopen=*/true).IgnoreError();
    }
    return absl::OkStatus();
  }

  std::optional<Duration> TakeCpuTimeAtExit(pid_t pid) override {
    return filter_.TakeCpuTimeAtExit(pid);
  }

  absl::Status AddTickProbe(pid_t pid, const TickProbe& probe) override {
    RETURN_IF_ERROR(probes_.Open(samples_.rings(), filter_, /*reopen=*/false));
    return filter_.AddTickProbe(pid, probe);
  }

  void RemoveTickProbe(pid_t pid) override { filter_.RemoveTickProbe(pid); }

  absl::Status CheckEvent(const std::string& name) override { return NamedEvents::Check(name); }

  absl::StatusOr<std::unique_ptr<EventStream>> OpenEvent(const Process& process,
                                                         const EventRequest& request) override {
    return named_.Open(process, request, config_, samples_.rings(), event_probes_.get());
  }

  std::shared_ptr<const ProbeProgram> HeapProbes() const override {
    return filter_.ProbesAt("ProbeAtAllocation", "heap_outputs");
  }

  void Drain(MonoTime until, EventSink& sink) override {
    if (until > starters_end_) samples_.CloseTemporary();
    bool missed = false;
    std::vector<PerfRingReader*> readers;
    readers.reserve(samples_.rings().size() + processes_.rings().size());
    // The filter's count gives away lost ticks, but not the lost samples of named events.
    for (CpuRing& ring : samples_.rings()) {
      readers.push_back(&ring.reader);
      saw_loss_ |= ring.IsNearlyFull();
    }
    for (CpuRing& ring : processes_.rings()) {
      readers.push_back(&ring.reader);
      missed |= ring.IsNearlyFull(kLargestProcessRecord);
    }
    const auto deliver = [&](size_t ring, const Record& record) {
      const bool of_samples = ring < samples_.rings().size();
      if (of_samples && named_.Wrote(record)) {
        return named_.Take(ring, record, probes_.Claim(ring, record.origin().tid));
      }
      switch (record.type()) {
        case PERF_RECORD_SAMPLE:
          if (!of_samples || probes_.Take(ring, record)) break;
          DeliverSample(ring, record, sink);
          break;
        case PERF_RECORD_LOST:
          (of_samples ? samples_ : processes_).NoteAnnouncedLoss(record.LostCount());
          if (of_samples) named_.NoteAnnouncedLoss(record.LostCount());
          missed |= !of_samples;
          saw_loss_ = true;
          probes_.Forget(ring);
          break;
        case PERF_RECORD_THROTTLE:
          ++losses_.throttles;
          break;
        default:
          record.DeliverProcessEvent(sink);
      }
    };
    MergeRings(readers, until, deliver, [&] { sink.Flush(); });
    named_.FinishDrain(until);
    losses_.event_throttles = named_.throttles();
    saw_loss_ |= missed;
    if (missed) sink.OnEventsMissed();
  }

  std::vector<int> WakeDescriptors() const override {
    std::vector<int> descriptors;
    for (const CpuEvents* events : {&samples_, &processes_}) {
      for (const CpuRing& ring : events->rings()) descriptors.push_back(ring.owner.get());
    }
    return descriptors;
  }

  std::optional<uint64_t> CountTaken() override {
    return taken_ = samples_.counts_losses() ? filter_.CountKept() : std::nullopt;
  }

  // Each read of an event interrupts its CPU and waits for it, so there must be a sign of loss.
  SamplerLosses Losses() override {
    if (std::exchange(saw_loss_, false) || !taken_ || *taken_ > delivered_ + losses_.ring_full) {
      const NamedEvents::Lost of_named = named_.CountLost();
      losses_.event_samples = of_named.at_most;
      CpuEvents::OtherLosses others{.other_records = probes_.Lost() + of_named.certain};
      for (const BpfOutputs& outputs : short_copies_) others.samples += outputs.Lost();
      losses_.ring_full = samples_.Lost(others);
      losses_.process_records = processes_.Lost({});
    }
    return losses_;
  }

  SamplerInfo Info() const override {
    return {.name = "perf",
            .events = "per-cpu",
            .samples_kernel = true,
            .blind_spot =
                "ticks that the host delivered late or never, as an emulator does, or "
                "short bursts after timers with much slack, which "
                "--events=per-thread samples better",
            .ring_bytes = RingBytes(samples_.rings().front()),
            .affordable_stack_copy = AffordableStackCopy(samples_.rings().front(), config_.period),
            .advice = RingAdvice(samples_.rings().front())};
  }

 private:
  // Offers the BPF program the copies that are shorter than the configured one. Where the kernel
  // refuses one, its samples are written at full size.
  void OfferShortCopies(bool reopen) {
    for (size_t size = 0; size < kShortCopies; ++size) {
      SamplerConfig shorter = config_;
      shorter.stack_copy_bytes = kShortestCopy << size;
      if (shorter.stack_copy_bytes < config_.stack_copy_bytes) {
        short_copies_[size]
            .Open(BpfSampleAttributes(shorter), samples_.rings(), filter_, reopen)
            .IgnoreError();
      } else {
        short_copies_[size].Close(samples_.rings(), filter_);
      }
    }
  }

  void DeliverSample(size_t ring, const Record& record, EventSink& sink) {
    ++delivered_;
    const bool is_short = std::ranges::any_of(
        short_copies_, [&](const BpfOutputs& it) { return it.Wrote(ring, record); });
    SampleEvent sample =
        record.ToSample(is_short ? Record::Period::kInRawData : Record::Period::kInField);
    // The record has the period of just one of the clocks.
    sample.period = sample.origin.time < clocks_started_ ? earlier_period_ : period_;
    sample.probe = probes_.Claim(ring, sample.origin.tid);
    sink.OnSample(sample);
  }

  absl::Status FollowCpus() {
    RETURN_IF_ERROR(AddMissingRings(processes_.rings()));
    RETURN_IF_ERROR(AddMissingRings(samples_.rings()));
    if (roots_.empty()) return absl::OkStatus();
    ++losses_.cpu_changes;
    return StartProcessRecords();
  }

  absl::Status StartProcessRecords() {
    perf_event_attr attributes = SilentAttributes();
    AddProcessRecords(attributes);
    std::vector<CpuEvents::Opened> opened;
    for (size_t ring = 0; ring < processes_.rings().size(); ++ring) {
      RETURN_IF_ERROR(processes_.Open(attributes, ring, filter_, opened));
    }
    processes_.CloseAll();
    for (CpuEvents::Opened& event : opened) RETURN_IF_ERROR(processes_.Start(std::move(event)));
    return absl::OkStatus();
  }

  absl::Status StartClocks(const SamplerConfig& config) {
    std::vector<CpuEvents::Opened> clocks;
    std::vector<CpuEvents::Opened> starters;
    for (size_t ring = 0; ring < samples_.rings().size(); ++ring) {
      perf_event_attr attributes = SamplingAttributes(config, true);
      RETURN_IF_ERROR(samples_.Open(attributes, ring, filter_, starters));
      for (const Duration period : CpuClockPeriods(config.period, random_)) {
        attributes.sample_period = period.count();
        RETURN_IF_ERROR(samples_.Open(attributes, ring, filter_, clocks));
      }
    }
    samples_.CloseAll();
    earlier_period_ = std::exchange(period_, config.period);
    clocks_started_ = Now();
    auto clock = clocks.begin();
    for (CpuEvents::Opened& starter : starters) {
      const size_t ring = starter.ring;
      starters_end_ = Now() + StarterClockTime(period_);
      filter_.LimitStarter(samples_.rings()[ring].cpu, period_, starters_end_);
      RETURN_IF_ERROR(samples_.Start(std::move(starter), /*temporary=*/true));
      for (; clock != clocks.end() && clock->ring <= ring; ++clock) {
        RETURN_IF_ERROR(samples_.Start(std::move(*clock)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status StartEvents() {
    RETURN_IF_ERROR(StartProcessRecords());
    OfferShortCopies(/*reopen=*/false);
    return StartClocks(config_);
  }

  void StopEvents() {
    samples_.CloseAll();
    processes_.CloseAll();
  }

  SamplerConfig config_;
  TargetFilter filter_;
  // They have no events while nothing is attached.
  CpuEvents samples_;
  CpuEvents processes_;
  ClockRandom random_{std::random_device()()};
  // The mean periods of the clocks that run, and of those before them.
  Duration period_{};
  Duration earlier_period_{};
  MonoTime clocks_started_;
  MonoTime starters_end_;
  uint64_t hotplug_steps_ = 0;
  ProbeChannel probes_;
  // For samples whose stacks are short. Most are, so a ring holds several times as many, and wakes
  // the daemon that much less often.
  std::array<BpfOutputs, kShortCopies> short_copies_ = {
      BpfOutputs("short_copies_0"), BpfOutputs("short_copies_1"), BpfOutputs("short_copies_2")};
  const std::shared_ptr<const ProbeProgram> event_probes_ =
      filter_.ProbesAt("ProbeAtEvent", "outputs");
  NamedEvents named_;
  absl::flat_hash_set<pid_t> roots_;
  SamplerLosses losses_;
  // As of the last CountTaken.
  std::optional<uint64_t> taken_;
  uint64_t delivered_ = 0;
  bool saw_loss_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sampler>> CreatePerCpuSampler(const SamplerConfig& config) {
  ASSIGN_OR_RETURN(TargetFilter filter, TargetFilter::Load());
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
