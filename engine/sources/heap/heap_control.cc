#include "engine/sources/heap/heap_control.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "base/proc_text.h"

namespace profd {
namespace {

bool NeedsStart(const HeapTable::Entry& heap, bool restart) {
  return !heap.phase || heap.phase == HeapStatus::Phase::kFailed ||
         (restart && heap.phase == HeapStatus::Phase::kStopped);
}

absl::Status Authorize(const Caller& caller, const ProcDir& process) {
  RETURN_IF_ERROR(CheckMayHook(caller));
  if (caller.Reaches(OwnerOf(process))) return {};
  return Denied(
      "cannot track the heap: the user who asked for that may no longer trace the process");
}

}  // namespace

absl::Status CheckMayHook(const Caller& caller) {
  if (!caller.restricted() || YamaScope() == 0) return {};
  return Denied("no permission: kernel.yama.ptrace_scope keeps you from writing into a process");
}

// The ingest thread may be the last to let go of a tracker, and must not wait for it to stop.
class HeapControl::Disposal {
 public:
  void Destroy(HeapTracker* tracker) {
    const std::lock_guard lock(mutex_);
    stopping_.remove_if([](const std::future<void>& it) {
      return it.wait_for(Duration()) == std::future_status::ready;
    });
    stopping_.push_back(std::async(std::launch::async, [tracker] { delete tracker; }));
  }

 private:
  std::mutex mutex_;
  std::list<std::future<void>> stopping_;
};

HeapControl::HeapControl(IngestThread& ingest, HeapTable& table, const HeapOptions& options)
    : ingest_(ingest),
      table_(table),
      options_(options),
      interval_(options.interval),
      disposal_(std::make_shared<Disposal>()) {}

std::shared_ptr<void> HeapControl::Lock(pid_t pid) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return locked_.insert(pid).second; });
  return {this, [pid](HeapControl* control) {
            const std::lock_guard release_lock(control->mutex_);
            control->locked_.erase(pid);
            control->released_.notify_all();
          }};
}

std::vector<HeapTable::Entry> HeapControl::Heaps() {
  return ingest_.Call([&] { return table_.List(); });
}

std::optional<HeapTable::Entry> HeapControl::HeapOf(pid_t pid) {
  const std::vector<HeapTable::Entry> heaps = Heaps();
  const auto found = std::ranges::find(heaps, pid, &HeapTable::Entry::pid);
  return found != heaps.end() ? std::optional(*found) : std::nullopt;
}

HeapOptions HeapControl::OptionsFor(const Caller& caller) const {
  HeapOptions options = options_;
  options.interval = interval_;
  if (caller.restricted()) options.authorize = std::bind_front(Authorize, caller);
  return options;
}

// Most processes that cannot be stopped at once wake within a second.
void HeapControl::AwaitHooks(const std::vector<pid_t>& pids) {
  const MonoTime deadline = Now() + std::chrono::milliseconds(1100);
  for (const HeapTable::Entry& heap : Heaps()) {
    if (heap.tracker == nullptr || std::ranges::count(pids, heap.pid) == 0) continue;
    while (heap.tracker->status().is_delayed() && Now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
}

absl::StatusOr<HeapControl::Started> HeapControl::Start(absl::Span<const pid_t> pids, bool restart,
                                                        const Caller& caller) {
  Started started;
  if (absl::Status allowed = CheckMayHook(caller); !allowed.ok()) {
    if (AnyTracked(pids)) return started;
    return allowed;
  }
  const HeapOptions options = OptionsFor(caller);
  bool any_tracked = false;
  absl::Status refusal;
  for (const HeapTable::Entry& listed : Heaps()) {
    if (pids.empty() ? !listed.is_picked && !listed.phase
                     : std::ranges::count(pids, listed.pid) == 0) {
      continue;
    }
    const std::shared_ptr<void> process_lock = Lock(listed.pid);
    // Another call may have come first.
    const std::optional<HeapTable::Entry> heap =
        NeedsStart(listed, restart) ? HeapOf(listed.pid) : listed;
    if (!heap) continue;
    if (!NeedsStart(*heap, restart)) {
      any_tracked = true;
      continue;
    }
    // One that failed midway still has its hooks to take out.
    if (heap->tracker != nullptr) heap->tracker->Stop();
    absl::StatusOr<std::unique_ptr<HeapTracker>> tracker = HeapTracker::Start(heap->pid, options);
    if (tracker.ok()) {
      started.pids.push_back(heap->pid);
    } else {
      refusal = tracker.status();
      started.refusals.push_back(absl::StrCat(refusal.message(), "."));
    }
    Add(heap->pid, std::move(tracker), options.interval);
  }
  if (!any_tracked && started.pids.empty()) RETURN_IF_ERROR(refusal);
  AwaitHooks(started.pids);
  return started;
}

absl::Status HeapControl::StartAtLaunch(pid_t pid) {
  const HeapOptions options = OptionsFor({});
  const std::shared_ptr<void> process_lock = Lock(pid);
  ASSIGN_OR_RETURN(std::unique_ptr<HeapTracker> tracker, HeapTracker::StartAtLaunch(pid, options));
  Add(pid, std::move(tracker), options.interval);
  return absl::OkStatus();
}

void HeapControl::Add(pid_t pid, absl::StatusOr<std::unique_ptr<HeapTracker>> tracker,
                      uint64_t interval) {
  absl::StatusOr<std::shared_ptr<HeapTracker>> shared;
  if (tracker.ok()) {
    shared.emplace(tracker->release(),
                   [disposal = disposal_](HeapTracker* it) { disposal->Destroy(it); });
  } else {
    shared = tracker.status();
  }
  ingest_.Call([&] { table_.Add(pid, shared, interval); });
}

bool HeapControl::AnyTracked(absl::Span<const pid_t> pids) {
  return std::ranges::any_of(Heaps(), [&](const HeapTable::Entry& heap) {
    return !NeedsStart(heap, /*restart=*/false) && std::ranges::count(pids, heap.pid) > 0;
  });
}

void HeapControl::Stop(absl::FunctionRef<bool(const HeapTable::Entry&)> chosen) {
  std::unique_lock lock(mutex_);
  const std::set<pid_t> starting = locked_;
  lock.unlock();
  // Side by side, so that the waits for targets that stall do not add up.
  std::list<std::future<void>> stops;
  for (const HeapTable::Entry& listed : Heaps()) {
    if ((listed.tracker == nullptr && !starting.contains(listed.pid)) || !chosen(listed)) continue;
    stops.push_back(std::async(std::launch::async, [this, pid = listed.pid] {
      const std::shared_ptr<void> process_lock = Lock(pid);
      const std::optional<HeapTable::Entry> heap = HeapOf(pid);
      if (!heap || heap->tracker == nullptr) return;
      heap->tracker->Stop();
      ingest_.Call([&] { table_.Finish(pid); });
    }));
  }
}

}  // namespace profd
