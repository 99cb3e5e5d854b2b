#include "collector/perf/per_thread_sampler.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <thread>

#include "collector/perf/cpu_rings.h"
#include "collector/perf/double_detector.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/refusal.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

// A process that starts threads without pause never shows the same list twice.
constexpr int kMostThreadScans = 32;
// Longer than a clone takes from copying its creator's events to appearing in /proc.
constexpr auto kCloneTime = std::chrono::microseconds(200);

struct ThreadEvent {
  ScopedFd fd;
  pid_t root = 0;
  // The CPU time that its samples stand for.
  Duration sampled{};
};
using EventsById = absl::flat_hash_map<uint64_t, ThreadEvent>;

class PerThreadSampler final : public Sampler {
 public:
  PerThreadSampler(const SamplerConfig& config, bool samples_kernel, std::vector<CpuRing> rings)
      : config_(config),
        samples_kernel_(samples_kernel),
        rings_(std::move(rings)),
        detectors_(rings_.size()) {
    for (CpuRing& ring : rings_) readers_.push_back(&ring.reader);
  }

  absl::Status Attach(const ProcDir& process) override {
    EventsById opened;
    RETURN_IF_ERROR(OpenOnAllThreads(process, process.pid(), config_, opened));
    if (opened.empty()) return TargetRefusal(process, ESRCH);
    events_.merge(opened);
    return absl::OkStatus();
  }

  void Detach(const ProcessFamily& family) override {
    absl::erase_if(events_, [&](const auto& entry) {
      if (entry.second.root == family.root) Retire(entry.second);
      return entry.second.root == family.root;
    });
  }

  // The kernel does not pass a new period on to inherited events, so all are opened anew. The old
  // ones run until then, so that no fork or mapping is missed.
  absl::Status Reconfigure(const SamplerConfig& config,
                           std::span<const ProcessFamily> families) override {
    EventsById opened;
    for (const ProcessFamily& family : families) {
      for (const ProcDir* member : family.members) {
        RETURN_IF_ERROR(OpenOnAllThreads(*member, family.root, config, opened));
      }
    }
    replaced_at_ = Now();
    for (const auto& [id, event] : events_) Retire(event);
    replaced_ids_.clear();
    for (const auto& [id, event] : events_) replaced_ids_.insert(id);
    events_ = std::move(opened);
    config_ = config;
    return absl::OkStatus();
  }

  void Drain(MonoTime until, EventSink& sink) override {
    bool missed = false;
    const auto deliver = [&](size_t ring, const Record& record) {
      if (record.type() == PERF_RECORD_LOST) {
        lost_as_announced_ += record.LostCount();
        missed = true;
        return;
      }
      if (events_.contains(record.event_id())) {
        const auto doubled = detectors_[ring].Observe(record.origin().tid, record.event_id());
        // Its totals are dropped with it: the event that it doubles has them too.
        if (doubled) events_.erase(*doubled);
      }
      if (record.type() == PERF_RECORD_SAMPLE) return DeliverSample(record, sink);
      if (record.type() == PERF_RECORD_THROTTLE) ++losses_.throttles;
      record.DeliverProcessEvent(sink);
    };
    MergeRings(readers_, until, deliver, [&] { sink.Settle(); });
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
    EventTotals totals = retired_;
    for (const auto& [id, event] : events_) totals += NotSampled(event);
    // A ring announces a loss only with its next record, and older kernels have only that count.
    const uint64_t lost = std::max(totals.lost_records, lost_as_announced_);
    const uint64_t newly_lost = lost - std::min(lost, losses_.ring_full + losses_.process_records);
    const Duration uncovered = std::max(totals.cpu_time - lost_time_, Duration());
    const uint64_t samples = std::min<uint64_t>(newly_lost, uncovered / config_.period);
    lost_time_ += static_cast<int64_t>(samples) * config_.period;
    losses_.ring_full += samples;
    losses_.process_records += newly_lost - samples;
    losses_.unsampled = std::max(totals.cpu_time - lost_time_, Duration());
    return losses_;
  }

  SamplerInfo Info() const override {
    return {.name = "perf",
            .events = "per-thread",
            .samples_kernel = samples_kernel_,
            .ring_bytes = RingBytes(rings_.front()),
            .affordable_stack_copy = AffordableStackCopy(rings_.front(), config_.period),
            .advice = RingAdvice(rings_.front())};
  }

 private:
  // An event's lost records, and the part of its CPU time that no delivered sample stands for.
  static EventTotals NotSampled(const ThreadEvent& event) {
    EventTotals totals = ReadTotals(event.fd);
    totals.cpu_time -= event.sampled;
    return totals;
  }

  void Retire(const ThreadEvent& event) { retired_ += NotSampled(event); }

  void DeliverSample(const Record& record, EventSink& sink) {
    const SampleEvent sample = record.ToSample();
    if (const auto event = events_.find(record.event_id()); event != events_.end()) {
      event->second.sampled += sample.period;
      if (sample.origin.time >= replaced_at_) return sink.OnSample(sample);
    } else if (replaced_ids_.contains(record.event_id())) {
      retired_.cpu_time -= sample.period;
      if (sample.origin.time < replaced_at_) return sink.OnSample(sample);
    }
    ++losses_.discarded;
  }

  // A thread that starts before its creator has events inherits none, so this scans until the list
  // of threads holds no surprise. DoubleDetector deals with those that did inherit.
  absl::Status OpenOnAllThreads(const ProcDir& process, pid_t root, const SamplerConfig& config,
                                EventsById& opened) const {
    perf_event_attr attributes = SamplingAttributes(config, samples_kernel_);
    AddProcessRecords(attributes);
    attributes.inherit = 1;
    attributes.inherit_thread = !config.follow_children;

    absl::flat_hash_set<pid_t> seen;
    for (int scan = 0, quiet_scans = 0; scan < kMostThreadScans && quiet_scans < 2; ++scan) {
      if (quiet_scans > 0) std::this_thread::sleep_for(kCloneTime);
      ++quiet_scans;
      for (const pid_t tid : process.Threads()) {
        if (!seen.insert(tid).second) continue;
        quiet_scans = 0;
        const int error = OpenOnThread(attributes, tid, root, opened);
        if (error == 0 || error == ESRCH || !IsRunning(process, tid)) continue;
        opened.clear();
        return TargetRefusal(process, error);
      }
    }
    return absl::OkStatus();
  }

  // The kernel refuses an exiting thread in several ways.
  static bool IsRunning(const ProcDir& process, pid_t tid) {
    const absl::StatusOr<ProcStatus> status = process.ThreadStatus(tid);
    return status.ok() ? status->has_memory : absl::IsResourceExhausted(status.status());
  }

  // Returns 0, or the error number.
  int OpenOnThread(const perf_event_attr& attributes, pid_t tid, pid_t root,
                   EventsById& opened) const {
    for (const CpuRing& ring : rings_) {
      ScopedFd event = OpenPerfEvent(attributes, tid, ring.cpu);
      uint64_t id = 0;
      if (!event || ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0 || !ring.Start(event)) {
        return errno;
      }
      opened.emplace(id, ThreadEvent{std::move(event), root});
    }
    return 0;
  }

  SamplerConfig config_;
  bool samples_kernel_;
  std::vector<CpuRing> rings_;
  std::vector<PerfRingReader*> readers_;
  std::vector<DoubleDetector> detectors_;
  EventsById events_;
  // The events of the previous configuration, whose last samples may still be in the rings.
  absl::flat_hash_set<uint64_t> replaced_ids_;
  MonoTime replaced_at_;
  EventTotals retired_;
  uint64_t lost_as_announced_ = 0;
  SamplerLosses losses_;
  // What the lost samples stand for.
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
