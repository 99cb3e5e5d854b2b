#include "engine/query/advice.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"
#include "runtimes/examples.h"

namespace profd {
namespace {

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
                     "runtime publish less, " +
                     example::kPublishesLess + ".");
  }
  const CodeReport code = target.runtime.Report();
  if (code.perf_map) AdviseOnFile("perf map", *code.perf_map, advice);
  if (code.jitdump) AdviseOnFile("jitdump", *code.jitdump, advice);
  if (target.runtime.kind == nullptr) return advice;
  std::ranges::move(target.runtime.kind->Advise(target.runtime.Evidence()),
                    std::back_inserter(advice));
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

std::string AdviceOnUnnamedCode(const TargetView& target) {
  return "[Collected] frames of " + Describe(target.facts) +
         " are generated code that nothing names. Have its runtime write a perf map, " +
         example::kWritesPerfMap + ".";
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
  return capture.explain_empty ? capture.explain_empty(capture) : "";
}

}  // namespace profd
