#include "engine/sources/heap/heap_source.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "engine/sources/heap/heap_report.h"

namespace profd {
namespace {

// Hooking every child of a server is not something to do unasked. A descendant that has started a
// series of its own is asked for only by picking it.
bool IsAskedFor(const TargetFacts& target, const Scope& scope) {
  if (!scope.pids().empty()) return std::ranges::count(scope.pids(), target.pid) > 0;
  if (target.is_picked) return true;
  return scope.picks() && target.pid == target.group->pid;
}

bool IsLive(const v1::FetchRequest& request) { return request.alloc() == v1::Allocations::LIVE; }

}  // namespace

absl::StatusOr<std::vector<TargetFacts>> HeapSource::Pick(const Scope& scope) {
  return context_.thread.Call([&] { return scope.PickFrom(context_.targets); });
}

absl::Status HeapSource::OnAttach(pid_t pid, const Caller& caller) {
  if (!tracks_all_) return {};
  return control_.Start({pid}, /*restart=*/true, caller).status();
}

absl::Status HeapSource::OnLaunch(pid_t pid) {
  return tracks_all_ ? control_.StartAtLaunch(pid) : absl::OkStatus();
}

// Whoever can start to track their own heaps with a fetch can turn that off, and on again.
absl::StatusOr<std::vector<std::string>> HeapSource::Switch(bool on, const Caller& caller) {
  std::vector<TargetFacts> theirs;
  if (caller.restricted()) {
    ASSIGN_OR_RETURN(theirs, Pick(Scope(caller)));
  }
  const auto is_theirs = [&](const HeapTable::Entry& heap) {
    return !caller.restricted() || std::ranges::count(theirs, heap.key, &TargetFacts::key) > 0;
  };
  if (!on) {
    control_.Stop(is_theirs);
    return std::vector<std::string>();
  }
  std::vector<pid_t> pids;
  if (caller.restricted()) {
    for (const HeapTable::Entry& heap : control_.Heaps()) {
      if (is_theirs(heap) && heap.phase == HeapStatus::Phase::kStopped) pids.push_back(heap.pid);
    }
    if (pids.empty()) return OnlyForOperators("tracking every heap");
    RETURN_IF_ERROR(CheckMayHook(caller));
  }
  ASSIGN_OR_RETURN(HeapControl::Started started, control_.Start(pids, /*restart=*/true, caller));
  return std::move(started.refusals);
}

void HeapSource::LendBreakpoints(const Target& target, bool lends) const {
  const TrackedHeap* heap = table_.Find(target);
  if (heap != nullptr && heap->tracker() != nullptr) heap->tracker()->LendBreakpoints(lends);
}

absl::StatusOr<Source::Lease> HeapSource::Enable(const v1::FetchRequest& /*request*/,
                                                 const Scope& scope, Duration /*duration*/) {
  ASSIGN_OR_RETURN(const std::vector<TargetFacts> picked, Pick(scope));
  std::vector<pid_t> pids;
  for (const TargetFacts& target : picked) {
    if (target.state == TargetFacts::State::kRunning && IsAskedFor(target, scope)) {
      pids.push_back(target.pid);
    }
  }
  if (pids.empty()) return Lease();
  if (attaches_by_pattern_ && !scope.picks() && pids.size() > 1 && !tracks_all_) {
    if (control_.AnyTracked(pids)) return Lease();
    return absl::FailedPreconditionError(
        absl::StrCat("this would hook the allocators of ", pids.size(),
                     " processes. Pick yours with --pid, --service or --unit"));
  }
  ASSIGN_OR_RETURN(const auto started, control_.Start(pids, /*restart=*/false, scope.caller()));
  if (started.pids.empty()) return Lease();
  return Lease{absl::StrCat("Now tracking the heap of process ", absl::StrJoin(started.pids, ", "),
                            ", until `profctl set --native-alloc=off`.")};
}

absl::Status HeapSource::Configure(const v1::SetRequest& request) {
  if (request.has_alloc_interval_bytes()) control_.set_interval(request.alloc_interval_bytes());
  if (request.has_native_alloc()) tracks_all_ = request.native_alloc();
  return {};
}

void HeapSource::DescribeSettings(v1::Settings& settings) const {
  settings.set_native_alloc(tracks_all_);
  settings.set_alloc_interval_bytes(control_.interval());
}

// For the last measure of a process that exits.
void HeapSource::KeepHouse(MonoTime now) {
  context_.targets.ForEach([&](Target& target) {
    TrackedHeap* heap = table_.Find(target);
    if (heap != nullptr && now - target.facts().last_sample < std::chrono::seconds(5)) {
      heap->MeasureResident(target);
    }
  });
}

// Live blocks are known only from a heap's latest round.
Source::Plan HeapSource::PlanCapture(const v1::FetchRequest& request) {
  const bool live = IsLive(request);
  const auto rounds_of = [this, live](Target& target) -> std::optional<std::vector<TimeRange>> {
    const TrackedHeap* heap = table_.Find(target);
    if (heap == nullptr) return std::nullopt;
    std::vector<TimeRange> rounds;
    for (const HeapView& round : live ? std::vector{heap->View()} : heap->Rounds()) {
      rounds.push_back(round.tracked());
    }
    return rounds;
  };
  return {.store = live ? nullptr : &table_.log().store, .rounds_of = rounds_of};
}

absl::Status HeapSource::Complete(const v1::FetchRequest& request, const Selection& selection,
                                  Capture& capture) {
  const bool live = IsLive(request);
  HeapViews heaps;
  std::vector<LiveBlock> blocks;
  for (Target* target : selection.targets) {
    TrackedHeap* heap = table_.Find(*target);
    if (heap == nullptr) continue;
    heap->MeasureResident(*target);
    HeapView& view = heaps[target->facts().key] = heap->View();
    if (live) heap->live().CopyTo(blocks, selection.window);
    for (const HeapView& round : live ? std::vector<HeapView>() : heap->Rounds()) {
      if (round.tracked().Overlaps(selection.window)) view = round;
    }
  }
  if (live) {
    capture.take_samples = [blocks = std::move(blocks)]() mutable {
      return SnapshotOf(std::move(blocks));
    };
  }
  capture.explain_empty = [live](const Capture& /*empty*/) {
    return live ? "No sampled block from this window is still live. --alloc=total shows the freed."
                : "No allocation was sampled in this window. Take a longer one.";
  };
  capture.header.mutable_allocations()->set_view(request.alloc());
  return ReportHeaps(heaps, capture);
}

void HeapSource::DescribeTarget(Target& target, v1::Target& out) {
  if (TrackedHeap* heap = table_.Find(target)) {
    heap->MeasureResident(target);
    *out.mutable_heap() = ToProto(heap->View());
  }
}

}  // namespace profd
