#include "daemon/advice.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "base/units.h"

namespace profd {
namespace {

constexpr size_t kMostChildrenListed = 4;

// Only forks after the attach are followed, and a server's work is often in older children.
std::string HintAtChildren(const Capture& capture) {
  if (capture.targets.size() != 1 || capture.targets.front().dir == nullptr) return "";
  std::vector<pid_t> children = capture.targets.front().dir->Children();
  if (children.empty()) return "";
  const char* more = children.size() > kMostChildrenListed ? ", ..." : "";
  children.resize(std::min(children.size(), kMostChildrenListed));
  return absl::StrCat(" Its children (", absl::StrJoin(children, ", "), more,
                      ") are not sampled: add one with `profctl attach PID`.");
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
  const auto map = target.perf_map != nullptr ? target.perf_map->Report() : std::nullopt;
  if (map && !map->refusal.empty())
    advice.push_back("Its perf map is not used: " + map->refusal + ".");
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
         " are generated code that nothing names. Have its runtime write a perf map, as with "
         "`node --perf-basic-prof --interpreted-frames-native-stack` or `python -X perf`.";
}

std::string WhyEmpty(const Capture& capture) {
  if (capture.targets.empty()) {
    return capture.has_other_targets
               ? "No stored sample lies in this window. `profctl status` shows what there is."
               : "No process is attached. Run `profctl attach PID`.";
  }
  if (capture.header.kind() != v1::KIND_CPU) {
    return capture.header.allocations().view() == v1::Allocations::LIVE
               ? "No sampled block from this window is still live. --alloc=total shows the freed."
               : "No allocation was sampled in this window. Try a smaller --alloc-interval.";
  }
  const std::string who = capture.targets.size() == 1
                              ? "The " + Describe(capture.targets.front().facts)
                              : "The targets";
  const std::string during = FormatDuration(capture.window.until - capture.window.from);
  const Duration unsampled(capture.header.losses().unsampled_ns());
  if (unsampled > Duration(capture.header.period_ns())) {
    return absl::StrCat(who, " ran for ", FormatDuration(unsampled), " in these ", during,
                        ", but only in the kernel or in short-lived threads. Run profd with sudo "
                        "and per-CPU events to sample that.");
  }
  return absl::StrCat(who, " used next to no CPU time in these ", during,
                      ", and only running threads are sampled. Put it under load, then run "
                      "`profctl fetch --duration 10s`.",
                      HintAtChildren(capture));
}

}  // namespace profd
