#include "collector/heap/events/stack_copies.h"

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "agent/heap/image.h"
#include "arch/machine.h"
#include "base/scheduling.h"
#include "collector/perf/perf_event.h"
#include "collector/perf/ring/cpu_rings.h"
#include "collector/proc/cpus.h"

namespace profd {
namespace {

// Of copies that wait for their records to be read.
constexpr size_t kMaxBytesOfOneProcess = size_t{32} << 20;
constexpr size_t kMaxBytes = size_t{128} << 20;

struct Inbox {
  absl::btree_map<uint64_t, std::shared_ptr<const StackCopy>> copies;
  size_t bytes = 0;
  agent::TrapCounts* counts = nullptr;
  // Whether its last sample came with what a tick probe had read.
  bool was_probed = false;
};

size_t CostOf(const StackCopy& copy) {
  return 2 * sizeof(copy) + copy.stack.size() + copy.probe.size();
}

// A copy takes its full size in a ring, so a burst of samples fills one in a millisecond. This
// moves them out as they come, and sleeps otherwise.
class Rings {
 public:
  static absl::StatusOr<std::shared_ptr<Rings>> Get() {
    static std::mutex& mutex = *new std::mutex();
    static std::weak_ptr<Rings>& shared = *new std::weak_ptr<Rings>();
    const std::lock_guard lock(mutex);
    if (std::shared_ptr<Rings> rings = shared.lock(); rings && rings->owner_ == getpid())
      return rings;
    ASSIGN_OR_RETURN(const std::vector<int> cpus, OnlineCpus());
    ASSIGN_OR_RETURN(std::vector<CpuRing> mapped,
                     MapRings(cpus, PreferredRingBytes(cpus.size(), std::chrono::seconds(1))));
    auto rings = std::make_shared<Rings>(std::move(mapped));
    shared = rings;
    return rings;
  }

  explicit Rings(std::vector<CpuRing> rings) : rings_(std::move(rings)) {}
  Rings(const Rings&) = delete;
  Rings& operator=(const Rings&) = delete;
  ~Rings() { eventfd_write(stop_.get(), 1); }

  const std::vector<CpuRing>& rings() const { return rings_; }
  // It guards the inboxes, and is held for the calls below.
  std::mutex& mutex() { return mutex_; }

  size_t events() const { return inboxes_.size(); }
  void Route(uint64_t event, Inbox& inbox) { inboxes_[event] = &inbox; }
  void Forget(uint64_t event) { inboxes_.erase(event); }

  // Lets the program write to these rings.
  void SetProgram(std::shared_ptr<const ProbeProgram> program) {
    if (std::exchange(program_, std::move(program)) == program_) return;
    for (size_t ring = 0; ring < rings_.size(); ++ring) OpenOutput(ring);
  }

  void Pump() {
    for (CpuRing& ring : rings_) {
      const size_t index = &ring - rings_.data();
      Probe& probe = probes_[index];
      for (ring.reader.Refresh(); const std::optional<Record>& record = ring.reader.Peek();) {
        const auto inbox = inboxes_.find(record->event_id());
        const bool is_sample = record->type() == PERF_RECORD_SAMPLE;
        const pid_t probed = std::exchange(probe.tid, 0);
        if (is_sample && inbox != inboxes_.end()) {
          SampleEvent sample = record->ToSample();
          if (probed == sample.origin.tid) sample.probe = probe.data;
          // A CPU that has been offline has lost its output, and tells no one.
          if (std::exchange(inbox->second->was_probed, !sample.probe.empty()) &&
              sample.probe.empty()) {
            OpenOutput(index);
          }
          Deliver(sample, *inbox->second);
        } else if (is_sample && record->event_id() == probe.output.id) {
          probe.tid = record->origin().tid;
          probe.data.assign(record->RawData().begin(), record->RawData().end());
        }
        ring.reader.Pop();
        ring.reader.Release();
      }
    }
  }

  void DropBefore(Inbox& inbox, uint64_t position) {
    for (auto copy = inbox.copies.begin(); copy != inbox.copies.end() && copy->first < position;) {
      inbox.bytes -= CostOf(*copy->second);
      bytes_ -= CostOf(*copy->second);
      copy = inbox.copies.erase(copy);
    }
  }

 private:
  // What a tick probe has read comes just before its sample.
  struct Probe {
    StartedEvent output;
    pid_t tid = 0;
    std::vector<uint8_t> data;
  };

  void OpenOutput(size_t ring) {
    std::optional<StartedEvent> event = rings_[ring].Open(BpfOutputAttributes(), /*tid=*/-1);
    if (!event) return;
    program_->set_output(rings_[ring].cpu, event->fd);
    probes_[ring].output = *std::move(event);
  }

  // The registers are as entry.S leaves them.
  void Deliver(const SampleEvent& sample, Inbox& inbox) {
    const auto& [registers, stack, is_cut] = sample.state;
    if (!sample.has_state || inbox.bytes > kMaxBytesOfOneProcess || bytes_ > kMaxBytes) return;
    auto copy =
        std::make_shared<const StackCopy>(StackCopy{sample.origin.time,
                                                    sample.origin.tid,
                                                    registers[kStackPointer],
                                                    {stack.begin(), stack.end()},
                                                    is_cut,
                                                    {sample.probe.begin(), sample.probe.end()}});
    if (!inbox.copies.emplace(profd_ring_stamp(registers[kCallArguments[0]]), copy).second) return;
    inbox.bytes += CostOf(*copy);
    bytes_ += CostOf(*copy);
    if (inbox.counts == nullptr) return;
    const std::atomic_ref read(inbox.counts->read);
    read.store(std::max(read.load(), registers[kCallArguments[1]]));
  }

  void Serve() {
    pthread_setname_np(pthread_self(), "profd-stacks");
    AskForPromptWakeups();
    std::vector<pollfd> waits = {{stop_.get(), POLLIN}};
    for (const CpuRing& ring : rings_) waits.push_back({ring.owner.get(), POLLIN});
    while (waits.front().revents == 0) {
      poll(waits.data(), waits.size(), -1);
      const std::lock_guard lock(mutex_);
      Pump();
    }
  }

  const pid_t owner_ = getpid();
  std::vector<CpuRing> rings_;
  std::vector<Probe> probes_{rings_.size()};
  std::shared_ptr<const ProbeProgram> program_;
  const ScopedFd stop_{eventfd(0, EFD_CLOEXEC)};
  std::mutex mutex_;
  // By the id of the event.
  absl::flat_hash_map<uint64_t, Inbox*> inboxes_;
  size_t bytes_ = 0;
  std::jthread thread_{[this] { Serve(); }};
};

absl::Status Refusal(int error) {
  if (error == ENOSPC) {
    return absl::FailedPreconditionError("its hardware breakpoints are in use by another tool");
  }
  if (error == EMFILE) {
    return absl::ResourceExhaustedError("profd has too few descriptors for its threads");
  }
  return ErrnoError("profd cannot set a hardware breakpoint", error);
}

class BreakpointCopies final : public StackCopies {
 public:
  BreakpointCopies(ProcDir process, VirtualAddress agent, std::shared_ptr<Rings> rings, bool exact,
                   std::shared_ptr<const ProbeProgram> probes)
      : process_(std::move(process)),
        agent_(agent),
        rings_(std::move(rings)),
        window_(exact ? RingBytes(rings_->rings().front()) / agent::kTrapUnitBytes * 3 / 4 : 0),
        probes_(std::move(probes)) {
    if (probes_ != nullptr) {
      const std::lock_guard lock(rings_->mutex());
      rings_->SetProgram(probes_);
    }
    Open();
  }
  BreakpointCopies(const BreakpointCopies&) = delete;
  BreakpointCopies& operator=(const BreakpointCopies&) = delete;

  ~BreakpointCopies() override {
    Close();
    DropBefore(UINT64_MAX);
  }

  void LendBreakpoints(bool lends) override {
    if (std::exchange(lends_, lends) == lends) return;
    Close();
    if (!lends) return Open();
    refusal_ = absl::FailedPreconditionError("--kind=class-alloc had its hardware breakpoints");
  }

  const absl::Status& refusal() const override { return refusal_; }

  uint64_t window() const override { return window_; }

  void ReportTo(agent::TrapCounts& counts) override {
    const std::lock_guard lock(rings_->mutex());
    inbox_.counts = &counts;
  }

  std::shared_ptr<const StackCopy> Find(uint64_t position) override {
    const std::lock_guard lock(rings_->mutex());
    if (!inbox_.copies.contains(position)) rings_->Pump();
    const auto found = inbox_.copies.find(position);
    return found != inbox_.copies.end() ? found->second : nullptr;
  }

  void DropBefore(uint64_t position) override {
    const std::lock_guard lock(rings_->mutex());
    rings_->DropBefore(inbox_, position);
  }

 private:
  // A thread that starts before its creator has events inherits none, so this scans again. One that
  // did inherit them may have no room for more, and needs none.
  void Open() {
    constexpr int kMaxScans = 3;
    absl::flat_hash_set<pid_t> seen;
    bool found = true;
    for (int scan = 0; scan < kMaxScans && std::exchange(found, false); ++scan) {
      for (const pid_t tid : process_.Threads()) {
        if (!seen.insert(tid).second) continue;
        found = true;
        const int error = OpenOnThread(tid);
        if (error != 0 && error != ESRCH && scan == 0) refusal_ = Refusal(error);
      }
    }
  }

  void Close() {
    // They are closed after the lock is released.
    const std::vector<StartedEvent> events = std::exchange(events_, {});
    const std::lock_guard lock(rings_->mutex());
    rings_->Pump();
    for (const StartedEvent& event : events) rings_->Forget(event.id);
  }

  perf_event_attr Attributes(agent::Trap trap) const {
    const uint32_t bytes = trap == agent::kDeepTrap ? kLargestPerfStackCopy : agent::kTrapUnitBytes;
    const auto header = ByteReader(agent::AgentImage()).Read<agent::ImageHeader>();
    perf_event_attr attributes = BreakpointAttributes(agent_ + header.traps[trap], bytes);
    attributes.inherit = 1;
    attributes.inherit_thread = 1;
    // However the window's copies are spread over the rings, one of them wakes the reader.
    const uint64_t share = window_ / (2 * agent::kDeepTrapUnits * rings_->rings().size());
    attributes.wakeup_events = window_ == 0 ? 0 : std::max<uint64_t>(share, 1);
    return attributes;
  }

  // Returns 0, or the error number.
  int OpenOnThread(pid_t tid) {
    for (const agent::Trap trap : {agent::kShallowTrap, agent::kDeepTrap}) {
      for (const CpuRing& ring : rings_->rings()) {
        std::optional<StartedEvent> event = ring.Open(Attributes(trap), tid);
        if (!event) return errno;
        if (probes_ != nullptr) probes_->ApplyTo(event->fd);
        const std::lock_guard lock(rings_->mutex());
        // The sampler may take half of the descriptors, and files and clients need some too.
        if (std::cmp_greater(rings_->events(), sysconf(_SC_OPEN_MAX) / 4)) return EMFILE;
        rings_->Route(event->id, inbox_);
        events_.push_back(*std::move(event));
      }
    }
    return 0;
  }

  const ProcDir process_;
  const VirtualAddress agent_;
  const std::shared_ptr<Rings> rings_;
  const uint64_t window_;
  const std::shared_ptr<const ProbeProgram> probes_;
  std::vector<StartedEvent> events_;
  Inbox inbox_;
  bool lends_ = false;
  absl::Status refusal_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StackCopies>> StackCopies::Start(
    const ProcDir& process, VirtualAddress agent, bool exact,
    std::shared_ptr<const ProbeProgram> probes) {
  ASSIGN_OR_RETURN(std::shared_ptr<Rings> rings, Rings::Get());
  return std::make_unique<BreakpointCopies>(process, agent, std::move(rings), exact,
                                            std::move(probes));
}

}  // namespace profd
