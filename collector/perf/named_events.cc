#include "collector/perf/named_events.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/status.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/refusal.h"
#include "collector/perf/thread_events.h"

namespace profd {
namespace {

struct KnownEvent {
  std::string_view name;
  uint32_t type = 0;
  uint64_t config = 0;
  bool is_only_in_kernel = false;
};

constexpr auto kKnownEvents = std::to_array<KnownEvent>({
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, true},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
});

constexpr int64_t kMaxSamplesPerSecond = 1000;
// Too short for one id to pass to three threads, which would look like a doubled event.
constexpr auto kDetectorMemory = std::chrono::seconds(3);

const KnownEvent* FindEvent(std::string_view name) {
  const auto* event = std::ranges::find(kKnownEvents, name, &KnownEvent::name);
  return event != kKnownEvents.end() ? event : nullptr;
}

// With events in the kernel, if profd may see those.
absl::StatusOr<perf_event_attr> AttributesFor(const std::string& name,
                                              const SamplerConfig& config) {
  const KnownEvent* event = FindEvent(name);
  if (event == nullptr) return absl::InvalidArgumentError("there is no such event");
  int error = 0;
  for (const bool with_kernel : {true, false}) {
    if (!with_kernel && event->is_only_in_kernel) {
      return absl::PermissionDeniedError(
          "they happen in the kernel, which is hidden from this user. Run profd with sudo, or use "
          "--kind=off-cpu");
    }
    perf_event_attr attributes = SamplingAttributes(config, with_kernel);
    attributes.type = event->type;
    attributes.config = event->config;
    attributes.exclude_idle = 0;
    // The clock's copies grow again when a stack is cut, but these stay as they are opened.
    attributes.sample_stack_user =
        std::max(config.stack_copy_bytes, SamplerConfig().stack_copy_bytes);
    attributes.freq = 1;
    attributes.sample_freq =
        std::clamp<int64_t>(std::chrono::seconds(1) / config.period, 1, kMaxSamplesPerSecond);
    if (OpenPerfEvent(attributes, gettid(), /*cpu=*/-1)) return attributes;
    error = errno;
    if (error != EACCES && error != EPERM) break;
  }
  if (error != ENOENT && error != EOPNOTSUPP && error != ENODEV) return PerfRefusal(error);
  return absl::FailedPreconditionError(
      "this machine has no hardware counter that can sample them, as is usual in a virtual "
      "machine. Use --kind=cpu, or the events page-faults and context-switches");
}

}  // namespace

class NamedEvents::Stream final : public EventStream {
 public:
  Stream(NamedEvents& owner, EventRequest request, bool counts_kernel)
      : owner_(owner), request_(std::move(request)), counts_kernel_(counts_kernel) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override {
    for (const uint64_t id : ids_) {
      const auto event = owner_.events_.find(id);
      if (event != owner_.events_.end()) owner_.Close(event->second);
    }
  }

  void Add(uint64_t id, ScopedFd event) {
    ids_.push_back(id);
    owner_.events_[id] = {std::move(event), this};
  }

  const EventRequest& request() const { return request_; }
  std::string_view name() const { return name_; }
  bool counts_kernel() const override { return counts_kernel_; }

  uint64_t Count() const override {
    uint64_t count = 0;
    for (const uint64_t id : ids_) {
      const auto event = owner_.events_.find(id);
      if (event == owner_.events_.end() || !event->second.fd) continue;
      count += ReadTotals(event->second.fd).count;
    }
    return count;
  }

 private:
  NamedEvents& owner_;
  const EventRequest request_;
  // It outlasts the stream.
  const std::string_view name_ = FindEvent(request_.name)->name;
  const bool counts_kernel_;
  std::vector<uint64_t> ids_;
};

absl::Status NamedEvents::Check(const std::string& name) {
  return AttributesFor(name, {}).status();
}

absl::StatusOr<std::unique_ptr<EventStream>> NamedEvents::Open(const Process& process,
                                                               const EventRequest& request,
                                                               const SamplerConfig& config,
                                                               std::span<const CpuRing> rings,
                                                               const ProbeProgram* probes) {
  ASSIGN_OR_RETURN(perf_event_attr attributes, AttributesFor(request.name, config));
  if (!request.reserve(process.ThreadCount() * rings.size())) return TargetRefusal(process, EMFILE);
  if (request.period != 0) {
    attributes.freq = 0;
    attributes.sample_period = request.period;
    // With that field and a fixed period, the kernel would sample every software event.
    attributes.sample_type &= ~uint64_t{PERF_SAMPLE_PERIOD};
  }
  attributes.inherit = 1;
  attributes.inherit_thread = !request.follow_children;
  kernel_counts_losses_ = CountsLostRecords(rings.front().owner);
  auto stream = std::make_unique<Stream>(*this, request, !attributes.exclude_kernel);
  const auto add = [&](uint64_t id, ScopedFd event) {
    if (probes != nullptr) probes->ApplyTo(event);
    stream->Add(id, std::move(event));
  };
  RETURN_IF_ERROR(OpenOnAllThreads(process, attributes, rings, add));
  return stream;
}

void NamedEvents::Take(size_t ring, const Record& record, Bytes probe) {
  const auto event = events_.find(record.event_id());
  if (record.type() == PERF_RECORD_THROTTLE) ++throttles_;
  if (event->second.stream == nullptr || record.type() != PERF_RECORD_SAMPLE) return;
  const EventRequest& request = event->second.stream->request();
  const pid_t tid = record.origin().tid;
  const std::optional<uint64_t> doubled =
      detectors_[{event->second.stream->name(), ring, tid}].Observe(tid, record.event_id());
  if (doubled && events_.contains(*doubled)) Close(events_.at(*doubled));
  if (doubled == record.event_id()) return;
  const bool is_fixed = request.period != 0;
  SampleEvent sample =
      record.ToSample(is_fixed ? Record::Period::kAbsent : Record::Period::kInField);
  const uint64_t count = is_fixed ? request.period : std::exchange(sample.period, {}).count();
  sample.probe = probe;
  request.receive(sample, count);
}

void NamedEvents::Close(Event& event) {
  if (!event.fd) return;
  lost_by_closed_events_ += ReadTotals(event.fd).lost_records;
  event.fd.Reset();
  event = {.closed_at = Now()};
  has_closed_events_ = true;
}

void NamedEvents::NoteAnnouncedLoss(uint64_t records) {
  if (!kernel_counts_losses_ && !events_.empty()) lost_by_anyone_ += records;
}

void NamedEvents::FinishDrain(MonoTime until) {
  if (until - detectors_since_ > kDetectorMemory) {
    detectors_.clear();
    detectors_since_ = until;
  }
  // A record can reach its ring a moment after a later one has been read.
  if (!std::exchange(has_closed_events_, false)) return;
  absl::erase_if(events_, [&](const auto& entry) {
    const bool is_over = entry.second.closed_at < until - std::chrono::seconds(1);
    has_closed_events_ |= !is_over && !entry.second.fd;
    return is_over;
  });
}

NamedEvents::Lost NamedEvents::CountLost() const {
  uint64_t lost = lost_by_closed_events_;
  for (const auto& [id, event] : events_) lost += event.fd ? ReadTotals(event.fd).lost_records : 0;
  return {lost, lost + lost_by_anyone_};
}

}  // namespace profd
