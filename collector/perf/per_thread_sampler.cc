#include "collector/perf/per_thread_sampler.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "collector/perf/double_detector.h"
#include "collector/perf/named_events.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/refusal.h"
#include "collector/perf/ring/cpu_rings.h"
#include "collector/perf/sample_clock.h"
#include "collector/perf/thread_events.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

// Each reads a file.
constexpr auto kCpuCheckInterval = std::chrono::milliseconds(100);

struct ThreadEvent {
  ScopedFd fd;
  pid_t root = 0;
  TickThinner thinner;
  // The CPU time that its ticks stand for, and that which its family has been told of.
  Duration ticked{};
  Duration reported{};
};
using EventsById = absl::flat_hash_map<uint64_t, ThreadEvent>;

class PerThreadSampler final : public Sampler {
 public:
  PerThreadSampler(const SamplerConfig& config, bool samples_kernel, std::vector<CpuRing> rings)
      : config_(config),
        clock_period_(ThreadClockPeriod(config.period, random_)),
        samples_kernel_(samples_kernel),
        rings_(std::move(rings)) {}

  absl::Status Attach(const Process& process, pid_t root, bool follow_children) override {
    // Half of the descriptors are left for the targets' files, and for clients.
    const size_t needed = events_.size() + process.ThreadCount() * rings_.size();
    if (process.pid() != root && std::cmp_greater(needed, sysconf(_SC_OPEN_MAX) / 2)) {
      return TargetRefusal(process, EMFILE);
    }
    EventsById opened;
    const perf_event_attr attributes = Attributes(config_, clock_period_, follow_children);
    RETURN_IF_ERROR(Open(process, root, attributes, opened));
    if (opened.empty()) return TargetRefusal(process, ESRCH);
    events_.merge(opened);
    return absl::OkStatus();
  }

  void Detach(const ProcessFamily& family) override {
    for (auto& [id, event] : events_) {
      if (event.root == family.root) Retire(event);
    }
    absl::erase_if(events_, [&](const auto& entry) { return entry.second.root == family.root; });
  }

  // A thread's events outlast the CPU's absence, so only a CPU that was never online matters.
  bool HaveCpusChanged() override {
    if (Now() < next_cpu_check_) return false;
    next_cpu_check_ = Now() + kCpuCheckInterval;
    return lacks_events_ || !CpusWithoutRing(rings_).empty();
  }

  // The kernel does not pass a new period on to inherited events, so all are opened anew. The old
  // ones run until then, so that no fork or mapping is missed.
  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> families) override {
    const size_t rings_before = rings_.size();
    RETURN_IF_ERROR(AddMissingRings(rings_));
    lacks_events_ |= rings_.size() > rings_before;
    const Duration clock_period = ThreadClockPeriod(config.period, random_);
    EventsById opened;
    for (const ProcessFamily& family : families) {
      const perf_event_attr attributes = Attributes(config, clock_period, family.follows_children);
      for (const Process* member : family.members) {
        RETURN_IF_ERROR(Open(*member, family.root, attributes, opened));
      }
    }
    replaced_at_ = Now();
    for (auto& [id, event] : events_) Retire(event);
    for (auto& [id, event] : opened) event.reported = ReadTotals(event.fd).cpu_time();
    replaced_.clear();
    for (const auto& [id, event] : events_) replaced_.emplace(id, event.thinner);
    replaced_period_ = config_.period;
    events_ = std::move(opened);
    config_ = config;
    clock_period_ = clock_period;
    losses_.cpu_changes += std::exchange(lacks_events_, false) && !families.empty();
    return absl::OkStatus();
  }

  FamilyTimes TakeFamilyCpuTimes() override {
    for (auto& [id, event] : events_) Report(event, ReadTotals(event.fd));
    return std::exchange(family_times_, {});
  }

  absl::Status CheckEvent(const std::string& name) override { return NamedEvents::Check(name); }

  absl::StatusOr<std::unique_ptr<EventStream>> OpenEvent(const Process& process,
                                                         const EventRequest& request) override {
    return named_.Open(process, request, config_, rings_, /*probes=*/nullptr);
  }

  void Drain(MonoTime until, EventSink& sink) override {
    bool missed = false;
    std::vector<PerfRingReader*> readers;
    readers.reserve(rings_.size());
    for (CpuRing& ring : rings_) {
      readers.push_back(&ring.reader);
      saw_loss_ |= ring.IsNearlyFull();
    }
    detectors_.resize(rings_.size());
    const auto deliver = [&](size_t ring, const Record& record) {
      if (record.type() == PERF_RECORD_LOST) {
        lost_as_announced_ += record.LostCount();
        named_.NoteAnnouncedLoss(record.LostCount());
        missed = saw_loss_ = true;
        return;
      }
      if (named_.Wrote(record)) return named_.Take(ring, record, /*probe=*/{});
      if (events_.contains(record.event_id())) {
        const auto doubled = detectors_[ring].Observe(record.origin().tid, record.event_id());
        // Its totals are dropped with it: the event that it doubles has them too.
        if (doubled) events_.erase(*doubled);
      }
      if (record.type() == PERF_RECORD_SAMPLE) return DeliverSample(record, sink);
      if (record.type() == PERF_RECORD_THROTTLE) ++losses_.throttles;
      record.DeliverProcessEvent(sink);
    };
    MergeRings(readers, until, deliver, [&] { sink.Flush(); });
    named_.FinishDrain(until);
    losses_.event_throttles = named_.throttles();
    if (missed) sink.OnEventsMissed();
  }

  std::vector<int> WakeDescriptors() const override {
    std::vector<int> descriptors;
    descriptors.reserve(rings_.size());
    for (const CpuRing& ring : rings_) descriptors.push_back(ring.owner.get());
    return descriptors;
  }

  // A ring holds records of both kinds, and does not say which it lost. No more of them can have
  // been samples than would fit in the CPU time that has none.
  SamplerLosses Losses() override {
    if (!std::exchange(saw_loss_, false)) return losses_;
    EventTotals totals = retired_;
    for (const auto& [id, event] : events_) totals += WithoutTicks(event, ReadTotals(event.fd));
    // A ring announces a loss only with its next record, and older kernels have only that count.
    const NamedEvents::Lost of_named = named_.CountLost();
    losses_.event_samples = of_named.at_most;
    const uint64_t lost =
        std::max(totals.lost_records + of_named.certain, lost_as_announced_) - of_named.certain;
    const uint64_t newly_lost = lost - std::min(lost, lost_ticks_ + losses_.process_records);
    const Duration uncovered = std::max(totals.cpu_time() - lost_time_, Duration());
    const int64_t ticks = std::min<int64_t>(newly_lost, uncovered / clock_period_);
    lost_ticks_ += ticks;
    lost_time_ += ticks * clock_period_;
    losses_.ring_full += (ticks * clock_period_ + config_.period / 2) / config_.period;
    losses_.process_records += newly_lost - ticks;
    return losses_;
  }

  SamplerInfo Info() const override {
    return {.name = "perf",
            .events = "per-thread",
            .samples_kernel = samples_kernel_,
            .counts_cpu_time = true,
            .events_are_inherited = true,
            .blind_spot = samples_kernel_
                              ? "threads that ran for less than a period, or ticks that the host "
                                "delivered late. Try per-CPU events, or a longer --period"
                              : "time in the kernel, or threads that ran for less than a period. "
                                "Run profd with sudo to sample both",
            .ring_bytes = RingBytes(rings_.front()),
            .affordable_stack_copy = AffordableStackCopy(rings_.front(), config_.period),
            .advice = RingAdvice(rings_.front())};
  }

 private:
  // An event's lost records, and the part of its CPU time that no tick in a ring stands for.
  static EventTotals WithoutTicks(const ThreadEvent& event, EventTotals totals) {
    totals.count -= event.ticked.count();
    return totals;
  }

  void Report(ThreadEvent& event, const EventTotals& totals) {
    std::optional<Duration>& whole = family_times_[event.root].whole;
    whole = whole.value_or(Duration()) + totals.cpu_time() - event.reported;
    event.reported = totals.cpu_time();
  }

  void Retire(ThreadEvent& event) {
    const EventTotals totals = ReadTotals(event.fd);
    Report(event, totals);
    retired_ += WithoutTicks(event, totals);
  }

  void DeliverSample(const Record& record, EventSink& sink) {
    SampleEvent sample = record.ToSample();
    const auto deliver = [&](TickThinner& thinner, Duration period) {
      if (thinner.Keep(std::exchange(sample.period, period), period, random_))
        sink.OnSample(sample);
    };
    if (const auto event = events_.find(record.event_id()); event != events_.end()) {
      event->second.ticked += sample.period;
      if (sample.origin.time >= replaced_at_) return deliver(event->second.thinner, config_.period);
    } else if (const auto old = replaced_.find(record.event_id()); old != replaced_.end()) {
      retired_.count -= sample.period.count();
      if (sample.origin.time < replaced_at_) return deliver(old->second, replaced_period_);
    }
    ++losses_.discarded;
  }

  perf_event_attr Attributes(const SamplerConfig& config, Duration clock_period,
                             bool follow_children) const {
    perf_event_attr attributes = SamplingAttributes(config, samples_kernel_);
    AddProcessRecords(attributes);
    attributes.sample_period = clock_period.count();
    attributes.inherit = 1;
    attributes.inherit_thread = !follow_children;
    return attributes;
  }

  absl::Status Open(const Process& process, pid_t root, const perf_event_attr& attributes,
                    EventsById& opened) const {
    return OpenOnAllThreads(process, attributes, rings_, [&](uint64_t id, ScopedFd event) {
      opened.emplace(id, ThreadEvent{std::move(event), root});
    });
  }

  ClockRandom random_{std::random_device()()};
  SamplerConfig config_;
  Duration clock_period_;
  bool samples_kernel_;
  std::vector<CpuRing> rings_;
  std::vector<DoubleDetector> detectors_;
  NamedEvents named_;
  EventsById events_;
  // The events of the previous configuration, whose last samples may still be in the rings.
  absl::flat_hash_map<uint64_t, TickThinner> replaced_;
  Duration replaced_period_{};
  MonoTime replaced_at_;
  // Whether a ring was added after the events were opened.
  bool lacks_events_ = false;
  MonoTime next_cpu_check_;
  FamilyTimes family_times_;
  EventTotals retired_;
  bool saw_loss_ = false;
  uint64_t lost_as_announced_ = 0;
  SamplerLosses losses_;
  // The lost ticks, not all of which would have been samples, and what they stand for.
  uint64_t lost_ticks_ = 0;
  Duration lost_time_{};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sampler>> CreatePerThreadSampler(const SamplerConfig& config) {
  ASSIGN_OR_RETURN(const std::vector<int> cpus, OnlineCpus());
  ASSIGN_OR_RETURN(auto rings, MapRings(cpus, PreferredRingBytes(cpus.size(), config.period)));
  const bool samples_kernel =
      static_cast<bool>(OpenPerfEvent(SamplingAttributes(config, true), getpid(), cpus.front()));
  return std::make_unique<PerThreadSampler>(config, samples_kernel, std::move(rings));
}

}  // namespace profd
