#include "daemon/capturer.h"

#include <algorithm>

#include "daemon/advice.h"
#include "daemon/coverage.h"
#include "daemon/unsampled_time.h"
#include "profile/weight.h"

namespace profd {

void Capturer::AddTarget(Target& target, Capture& capture) const {
  target.RefreshTitle();
  capture.targets.push_back(target.View());
  std::ranges::copy(targets.allocations().NotesOnClasses(target),
                    std::back_inserter(capture.class_notes));
  if (TrackedHeap* heap = targets.allocations().HeapOf(target)) {
    heap->MeasureResident(target);
    capture.heaps[target.facts().key] = heap->View();
  }
}

Capture Capturer::TakeTargets(absl::FunctionRef<bool(Target&)> wanted) const {
  Capture capture{.kernel_frames = recorder.kernel_frames()};
  targets.ForEach([&](Target& target) {
    if (!wanted(target)) return;
    target.RefreshTitle();
    capture.targets.push_back(target.View());
  });
  return capture;
}

absl::StatusOr<std::vector<TargetFacts>> Capturer::Pick(const Scope& scope) const {
  std::vector<TargetFacts> reached;
  targets.ForEach([&](Target& target) {
    if (scope.Reaches(target)) reached.push_back(target.facts());
  });
  return scope.PickFrom(std::move(reached));
}

std::optional<std::vector<TimeRange>> Capturer::RoundsOf(Target& target, SampleKind kind,
                                                         bool live) const {
  if (kind == SampleKind::kCpu) return std::vector{target.facts().watched};
  if (kind == SampleKind::kNativeAlloc) {
    const TrackedHeap* heap = targets.allocations().HeapOf(target);
    if (heap == nullptr) return std::nullopt;
    std::vector<TimeRange> rounds;
    for (const HeapView& round : live ? std::vector{heap->View()} : heap->Rounds()) {
      rounds.push_back(round.tracked());
    }
    return rounds;
  }
  const std::span<const TimeRange> rounds = recorder.watch_log(kind).RoundsOf(target.facts().key);
  if (kind == SampleKind::kClassAlloc && rounds.empty()) return std::nullopt;
  return std::vector(rounds.begin(), rounds.end());
}

Capture Capturer::Take(const v1::FetchRequest& request, TimeRange window,
                       const Scope& scope) const {
  const v1::Kind kind = request.kind();
  const bool live = kind == v1::KIND_NATIVE_ALLOC && request.alloc() == v1::Allocations::LIVE;
  const bool has_waits = HasWaits(kind);
  const SampleKind sample_kind = has_waits ? SampleKind::kWall : static_cast<SampleKind>(kind);
  const SampleStore& store = recorder.store(sample_kind);
  Capture capture{.window = window, .kernel_frames = recorder.kernel_frames()};
  if (has_waits) waits.Flush();
  capture.window.Intersect(recorded);
  Coverage coverage(capture.window,
                    kind == v1::KIND_CPU ? Coverage::Rounds::kAll : Coverage::Rounds::kLatest);
  absl::flat_hash_set<ShareId> shares;
  std::vector<const CpuAccount*> accounts;
  targets.ForEach([&](Target& target) {
    const TargetFacts& facts = target.facts();
    if (!scope.Selects(facts)) return;
    if (!scope.Reaches(target)) return coverage.Withhold(facts);
    capture.has_other_targets |= !facts.watched.Overlaps(capture.window);
    if (!facts.watched.Overlaps(capture.window)) return;
    if (!scope.Picks(facts)) return capture.unpicked.push_back(facts.pid);
    AddTarget(target, capture);
    accounts.push_back(target.cpu_account().get());
    shares.insert(target.share()->id());
    coverage.Add(facts, live ? SampleStore::History() : store.HistoryOf(facts.series->key),
                 RoundsOf(target, sample_kind, live));
    // A VM's own tags are read only with CPU samples.
    TargetFacts::TagSource& tags = capture.targets.back().facts.tag_source;
    if (kind != v1::KIND_CPU && !has_waits && tags == TargetFacts::TagSource::kVm) {
      tags = TargetFacts::TagSource::kStack;
    }
    const TrackedHeap* heap = targets.allocations().HeapOf(target);
    if (heap == nullptr) return;
    if (live) return heap->live().CopyTo(capture.live_blocks, capture.window);
    for (const HeapView& round : heap->Rounds()) {
      if (round.tracked().Overlaps(capture.window)) capture.heaps[facts.key] = round;
    }
  });

  const MonoTime asked_until = capture.window.until;
  capture.window = coverage.window();
  capture.notes = coverage.Notes();
  v1::Header& header = capture.header;
  header.set_kind(kind);
  header.set_depth(recorder.depth());
  if (kind == v1::KIND_CPU) {
    header.set_period_ns(options.sampler.period.count());
    // The last record of an ended target's losses comes after its end.
    *header.mutable_losses() = account.Within({capture.window.from, asked_until}, shares);
    AddCpuGaps(accounts, period, capture);
    ExplainUnsampledTime(blind_spot, *header.mutable_losses());
    if (period != options.sampler.period) capture.notes.push_back(AdviceOnOverload(period));
  } else if (!has_waits) {
    const bool in_bursts = kind == v1::KIND_CLASS_ALLOC && !capture.class_notes.empty();
    header.mutable_allocations()->set_view(live ? v1::Allocations::LIVE : v1::Allocations::TOTAL);
    header.mutable_allocations()->set_interval_bytes(in_bursts ? 0 : options.heap.interval);
    header.mutable_allocations()->set_dropped(targets.allocations().dropped_objects());
  }
  if (coverage.aged_out() > 0) header.mutable_losses()->set_aged_out(coverage.aged_out());
  if (!live && coverage.was_watched()) capture.samples = store.TakeSnapshot(capture.window);
  return capture;
}

Capture Capturer::Describe(const Scope& scope) const {
  Capture capture;
  targets.ForEach([&](Target& target) {
    if (!scope.Reaches(target)) return;
    AddTarget(target, capture);
    if (target.facts().state == TargetFacts::State::kReplacedByExec) return;
    capture.targets.back().facts.cpu_gap = target.cpu_account()->unsampled();
  });
  return capture;
}

}  // namespace profd
