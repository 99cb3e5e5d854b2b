#include "engine/query/status_report.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "collector/proc/proc_dir.h"
#include "engine/query/advice.h"

namespace profd {
namespace {

v1::Target::State ToProto(TargetFacts::State state) {
  if (state == TargetFacts::State::kRunning) return v1::Target::RUNNING;
  return state == TargetFacts::State::kDetached ? v1::Target::DETACHED : v1::Target::EXITED;
}

v1::CodeMap ToProto(const CodeFileReport& report) {
  v1::CodeMap map;
  map.set_path(ValidUtf8(report.path));
  map.set_lines(report.entries);
  map.set_malformed_lines(report.malformed);
  map.set_refusal(ValidUtf8(report.refusal));
  map.set_skipped_bytes(report.skipped_bytes);
  map.set_dropped_regions(report.dropped_regions);
  return map;
}

void DescribeCode(const TargetView& view, v1::Target& target) {
  if (view.runtime.kind != nullptr) target.set_runtime(std::string(view.runtime.kind->name()));
  target.set_names(ValidUtf8(view.runtime.Names()));
  const CodeReport code = view.runtime.Report();
  if (code.perf_map) *target.mutable_code_map() = ToProto(*code.perf_map);
  if (code.jitdump) *target.mutable_jitdump() = ToProto(*code.jitdump);
  for (const std::string& advice : AdviceOn(view)) target.add_advice(ValidUtf8(advice));
}

uint64_t OwnResidentBytes() {
  const absl::StatusOr<ProcDir> self = ProcDir::Open(getpid());
  return self.ok() ? self->Status().value_or(ProcStatus()).resident_bytes : 0;
}

}  // namespace

v1::Target DescribeTarget(const TargetFacts& facts) {
  v1::Target target;
  target.set_pid(facts.pid);
  target.set_root_pid(facts.root_pid);
  target.set_name(ValidUtf8(facts.name));
  target.set_command_line(ValidUtf8(facts.command_line));
  target.set_state(ToProto(facts.state));
  target.set_samples(facts.samples);

  target.set_complete_stacks(facts.complete_stacks);
  target.set_continued_stacks(facts.continued_stacks);
  target.set_tag_source(facts.tag_source);
  v1::Series& series = *target.mutable_series();
  series.set_pid(facts.group->pid);
  series.set_service(facts.group->service);
  series.set_unit(facts.group->unit);
  series.set_container(facts.group->container);
  return target;
}

void FinishStatus(std::span<const TargetView> targets, v1::GetStatusResponse& status) {
  CatchUpWithCode(targets);
  for (int i = 0; i < status.targets_size(); ++i)
    DescribeCode(targets[i], *status.mutable_targets(i));
  for (const std::string& advice : AdviceOn(status.losses())) status.add_advice(advice);
  status.set_version(kVersion);
  status.set_pid(getpid());

  status.set_cpu_ns(CpuTime(CLOCK_PROCESS_CPUTIME_ID).count());
  status.set_resident_bytes(OwnResidentBytes());

  status.set_wall_clock_offset_ns(WallClockOffset().count());
}

void RestrictStatus(v1::GetStatusResponse& status) {
  uint64_t samples = 0;
  uint64_t unsampled_ns = 0;
  for (const v1::Target& target : status.targets()) {
    samples += target.samples();
    unsampled_ns += target.unsampled_ns();
  }
  status.mutable_losses()->set_unsampled_ns(unsampled_ns);
  if (unsampled_ns == 0) status.mutable_losses()->clear_unsampled_cause();
  status.set_restricted(true);
  status.set_samples_taken(samples);
  status.clear_samples_stored();
  status.clear_stored_bytes();
  status.mutable_losses()->clear_aged_out();
  status.mutable_losses()->clear_unknown_tags();
  status.mutable_losses()->clear_thinned();
  status.mutable_losses()->clear_over_limit();
  status.mutable_losses()->clear_untargeted();
  status.add_advice("You see only your own processes. For all, use sudo or join the group profd.");
}

}  // namespace profd
