#include "daemon/advice.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "base/units.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr size_t kMostChildrenListed = 4;

// A server's work is often in its children.
std::string HintAtChildren(const Capture& capture) {
  if (capture.targets.size() != 1 || capture.targets.front().dir == nullptr ||
      capture.targets.front().facts.follows_children) {
    return "";
  }
  std::vector<pid_t> children = capture.targets.front().dir->Children();
  if (children.empty()) return "";
  const char* more = children.size() > kMostChildrenListed ? ", ..." : "";
  children.resize(std::min(children.size(), kMostChildrenListed));
  return absl::StrCat(" Its children (", absl::StrJoin(children, ", "), more,
                      ") are not sampled: add one with `profctl attach PID`.");
}

void AdviseOnFile(const char* kind, const CodeFileReport& file, std::vector<std::string>& advice) {
  if (!file.refusal.empty()) {
    advice.push_back(absl::StrCat("Its ", kind, " is not used: ", file.refusal, "."));
  }
  if (file.skipped_bytes > 0) {
    advice.push_back(absl::StrCat("Its ", kind, " is huge, so ", FormatSize(file.skipped_bytes),
                                  " of it was passed over. Code named only there is [Collected]."));
  }
  if (file.unread_bytes > 0) {
    advice.push_back(
        absl::StrCat("Its ", kind, " takes more than its share of profd's time, and ",
                     FormatSize(file.unread_bytes),
                     " of it is unread. Code that this part may have replaced is [Reused]."));
  }
  if (file.untimed > 0) {
    advice.push_back(absl::StrCat(
        "Its ", kind, " has ", CountOf(file.untimed, "record"),
        " stamped by no known clock. They are dated by when they were read, so samples at reused "
        "addresses may be [Reused]. Have the runtime use CLOCK_MONOTONIC."));
  }
}

void AdviseOnJvm(const TargetView& target, const RuntimeEvidence& evidence, const CodeReport& code,
                 std::vector<std::string>& advice) {
  const std::string why = target.runtime.may_inject ? code.jvm_refusal : "of --no-inject";
  if (why.empty() || !evidence.ran_generated_code) return;
  advice.push_back(absl::StrCat("profd has not had the JVM write its map, because ", why, ". ",
                                evidence.publishes() ? "To refresh" : "To get",
                                " the names of Java methods, run `jcmd ", target.facts.pid,
                                " Compiler.perfmap` and fetch again."));
}

bool IsGoProgram(const TargetView& target) {
  return std::ranges::any_of(target.space.SampledModules(), [](const auto& module) {
    return module->file().FindSection(".go.buildinfo") != nullptr;
  });
}

bool ReportsObjects(const TargetView& target) {
  return target.facts.tag_source == TargetFacts::TagSource::kSdk ||
         (target.runtime.kind != nullptr && target.runtime.kind->name() == "dart");
}

// Off-CPU profiles are also empty if no thread waited.
std::string WhyNoWaits(v1::Kind kind) {
  return absl::StrCat(
      kind == v1::KIND_WALL ? "Waits were not watched in this window."
                            : "No thread waited in this window, or waits were not watched then.",
      " They are watched only on request: for a fetch with --duration, or from now on with "
      "`profctl set --off-cpu=on`.");
}

std::string WhyNoAllocations(const Capture& capture) {
  if (capture.header.kind() == v1::KIND_NATIVE_ALLOC) {
    return capture.header.allocations().view() == v1::Allocations::LIVE
               ? "No sampled block from this window is still live. --alloc=total shows the freed."
               : "No allocation was sampled in this window. Take a longer one.";
  }
  if (std::ranges::none_of(capture.targets, ReportsObjects)) {
    return "No target reports its objects, as Dart does, or a runtime through the SDK. For calls "
           "to malloc, use --kind=native-alloc.";
  }
  return "No object was sampled in this window. They are watched only on request: for a fetch with "
         "--duration, or from now on with `profctl set --class-alloc=on`, which also takes a "
         "smaller --alloc-interval.";
}

}  // namespace

std::string Describe(const TargetFacts& facts) {
  return absl::StrCat("process ", facts.pid, " (", facts.name, ")");
}

std::vector<std::string> AdviceOn(const TargetView& target) {
  std::vector<std::string> advice = target.facts.advice;
  for (const std::shared_ptr<Module>& module : target.space.SampledModules()) {
    for (std::string& problem : module->Problems()) advice.push_back(std::move(problem));
  }
  if (const uint64_t dropped = target.code->dropped(); dropped > 0) {
    advice.push_back("It has more generated code than profd keeps, so the names of " +
                     CountOf(dropped, "region") +
                     " were dropped, and their samples are [Collected]. Fetch sooner, or have its "
                     "runtime publish less, as node does with --perf-basic-prof-only-functions.");
  }
  const CodeReport code = target.runtime.Report();
  if (code.perf_map) AdviseOnFile("perf map", *code.perf_map, advice);
  if (code.jitdump) AdviseOnFile("jitdump", *code.jitdump, advice);
  if (target.runtime.kind == nullptr) return advice;
  const RuntimeEvidence evidence = target.runtime.Evidence();
  if (target.runtime.kind->has_hotspot_attach()) AdviseOnJvm(target, evidence, code, advice);
  std::ranges::move(target.runtime.kind->Advise(evidence), std::back_inserter(advice));
  return advice;
}

std::vector<std::string> AdviceOn(const v1::Losses& losses) {
  std::vector<std::string> advice;
  if (losses.ring_full() > 0) {
    advice.push_back("profd fell behind, and lost " + CountOf(losses.ring_full(), "sample") +
                     ". Use a longer --period or a smaller --stack-copy.");
  }
  if (losses.throttles() > 0) {
    advice.emplace_back(
        "The kernel paused sampling at its limit, kernel.perf_event_max_sample_rate. Use a longer "
        "--period.");
  }
  return advice;
}

std::string AdviceOnOverload(Duration period) {
  return "profd could not keep up, and for now samples only every " + FormatDuration(period) +
         ". Those samples weigh more, and shares stay right. Use a longer --period, or give profd "
         "more CPU.";
}

std::string AdviceOnUnnamedCode(const TargetView& target) {
  return "[Collected] frames of " + Describe(target.facts) +
         " are generated code that nothing names. Have its runtime write a perf map, as with "
         "`node --perf-basic-prof --interpreted-frames-native-stack` or `python -X perf`.";
}

std::string AdviceOnHeap(const TargetView& target, const HeapStatus& heap) {
  const std::string who = "The " + Describe(target.facts);
  if (IsGoProgram(target)) {
    return who +
           " is a Go program, whose own heap does not come from malloc. Only what its C code "
           "allocates can be seen here. For the rest, use Go's heap profile, from net/http/pprof.";
  }
  if (heap.allocator_called || heap.phase == HeapStatus::Phase::kFailed || !heap.delay.empty())
    return "";
  if (target.facts.last_sample > heap.since) {
    return who +
           " has run meanwhile. If it has allocated, that was with mmap or in a runtime's own "
           "heap, which --kind=native-alloc does not see.";
  }
  return target.facts.state == TargetFacts::State::kRunning
             ? who + " was not seen to run meanwhile. Put it under load, and profile it again."
             : "";
}

std::string WhyEmpty(const Capture& capture) {
  if (capture.targets.empty()) {
    return capture.has_other_targets
               ? "No stored sample lies in this window. `profctl status` shows what there is."
               : "No process is attached. Run `profctl attach PID`.";
  }
  if (capture.window.from == capture.window.until) {
    return "This window has not begun, or its samples are no longer stored. `profctl status` shows "
           "what there is.";
  }
  if (HasWaits(capture.header)) return WhyNoWaits(capture.header.kind());
  if (capture.header.kind() != v1::KIND_CPU) return WhyNoAllocations(capture);
  const std::string who = capture.targets.size() == 1
                              ? "The " + Describe(capture.targets.front().facts)
                              : "The targets";
  const std::string during = FormatDuration(capture.window.until - capture.window.from);
  const Duration unsampled(capture.header.losses().unsampled_ns());
  if (unsampled > Duration()) {
    return absl::StrCat(who, " ran for ", FormatDuration(unsampled), " in these ", during,
                        ", and got no sample. If it mostly waits, see where with --kind=wall.");
  }
  if (capture.brief_cpu_time > kSchedulerLag) {
    return absl::StrCat(
        who, " got no sample in these ", during, ", but ran for ",
        FormatDuration(capture.brief_cpu_time),
        " since the attach. That is too little to be sure of one. Use a shorter --period.");
  }
  return absl::StrCat(who, " used next to no CPU time in these ", during,
                      ", and only running threads are sampled. Put it under load, then run "
                      "`profctl fetch --duration 10s`, or see where it waits with --kind=wall.",
                      HintAtChildren(capture));
}

}  // namespace profd
