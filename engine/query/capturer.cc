#include "engine/query/capturer.h"

#include "base/status.h"
#include "profile/query/filter.h"

namespace profd {

absl::StatusOr<Capture> TakeCapture(const SourceContext& context, Source& source,
                                    const v1::FetchRequest& request, TimeRange window,
                                    const Scope& scope) {
  source.Flush();
  const Source::Plan plan = source.PlanCapture(request);
  Source::Selection selection{.window = window};
  Capture capture{.kernel_frames = context.recorder.kernel_frames()};
  Coverage coverage(window, plan.rounds);
  // The profile will lack the processes that were not picked, so it could suggest none of them.
  std::vector<pid_t> known_pids;
  context.targets.ForEach([&](Target& target) {
    const TargetFacts& facts = target.facts();
    if (!scope.Selects(facts)) return;
    if (!scope.Reaches(target)) return coverage.Withhold(facts);
    capture.has_other_targets |= !facts.watched.Overlaps(window);
    if (!facts.watched.Overlaps(window)) return;
    known_pids.push_back(facts.pid);
    if (!scope.Picks(facts)) return;
    known_pids.insert(known_pids.end(), facts.ancestors.begin(), facts.ancestors.end());
    target.RefreshTitle();
    selection.targets.push_back(&target);
    v1::TagSource& tags = capture.targets.emplace_back(target.View()).facts.tag_source;
    if (!plan.has_vm_tags && tags == v1::TAG_SOURCE_VM) tags = v1::TAG_SOURCE_STACK;
    const GroupKey group = facts.group->key;
    coverage.Add(facts,
                 plan.store != nullptr ? plan.store->HistoryOf(group) : SampleStore::History(),
                 plan.rounds_of(target));
  });
  if (!known_pids.empty()) RETURN_IF_ERROR(CheckPids(request.filter(), known_pids));

  capture.window = coverage.window();
  capture.notes = coverage.Notes();
  capture.header.set_kind(request.kind());
  capture.header.set_depth(context.recorder.depth());
  if (plan.store != nullptr && coverage.was_watched()) {
    capture.take_samples = [samples = plan.store->TakeSnapshot(capture.window)]() mutable {
      return std::move(samples);
    };
  }
  RETURN_IF_ERROR(source.Complete(request, selection, capture));
  if (coverage.aged_out() > 0) capture.header.mutable_losses()->set_aged_out(coverage.aged_out());
  return capture;
}

}  // namespace profd
