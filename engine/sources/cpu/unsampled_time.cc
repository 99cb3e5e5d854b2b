#include "engine/sources/cpu/unsampled_time.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "base/units.h"
#include "engine/query/advice.h"

namespace profd {
namespace {

constexpr size_t kMaxChildrenListed = 4;

// A server's work is often in its children.
std::string HintAtChildren(const Capture& capture) {
  if (capture.targets.size() != 1 || capture.targets.front().process == nullptr ||
      capture.targets.front().facts.follows_children) {
    return "";
  }
  std::vector<pid_t> children = capture.targets.front().process->Children();
  if (children.empty()) return "";
  const char* more = children.size() > kMaxChildrenListed ? ", ..." : "";
  children.resize(std::min(children.size(), kMaxChildrenListed));
  return absl::StrCat(" Its children (", absl::StrJoin(children, ", "), more,
                      ") are not sampled: add one with `profctl attach PID`.");
}

std::string CauseOf(const v1::Losses& losses, const std::string& blind_spot) {
  if (losses.cpu_changes() > 0) return "a CPU that came online or woke up, until profd noticed";
  if (losses.ring_full() > 0 || losses.unexplained() > 0) return "the samples that were dropped";
  if (losses.throttles() > 0) return "the kernel's pauses";
  return blind_spot;
}

}  // namespace

bool LostSamples(const v1::Losses& losses) { return !CauseOf(losses, "").empty(); }

void ExplainUnsampledTime(const std::string& blind_spot, v1::Losses& losses) {
  losses.set_checked(true);
  if (losses.unsampled_ns() > 0) losses.set_unsampled_cause(CauseOf(losses, blind_spot));
}

void AddCpuGaps(std::span<const CpuAccount* const> accounts, Duration period, Capture& capture) {
  // The programs of one process share an account. The last of them shows its gap.
  absl::flat_hash_map<const CpuAccount*, size_t> indexes;
  std::vector<CpuLedger::Window> windows;
  std::vector<TargetFacts*> holders;
  for (size_t i = 0; i < accounts.size(); ++i) {
    TargetFacts& facts = capture.targets[i].facts;
    const auto [known, is_new] = indexes.try_emplace(accounts[i], holders.size());
    if (is_new) {
      windows.push_back(accounts[i]->ledger().Within(capture.window));
      holders.push_back(&facts);

    } else if (facts.key > holders[known->second]->key) {
      holders[known->second] = &facts;
    }
  }
  v1::Losses& losses = *capture.header.mutable_losses();
  const std::vector<Duration> gaps = RealGaps(windows, {period, LostSamples(losses)});
  for (size_t i = 0; i < gaps.size(); ++i) {
    holders[i]->cpu_gap = gaps[i];
    if (gaps[i] > Duration()) losses.set_unsampled_ns(losses.unsampled_ns() + gaps[i].count());
    if (gaps[i] < Duration()) losses.set_excess_ns(losses.excess_ns() - gaps[i].count());
  }
}

std::string WhyNoCpuSamples(const Capture& capture, Duration brief_time) {
  const std::string who = capture.targets.size() == 1
                              ? "The " + Describe(capture.targets.front().facts)
                              : "The targets";
  const std::string during = FormatDuration(capture.window.until - capture.window.from);
  const Duration unsampled(capture.header.losses().unsampled_ns());
  if (unsampled > Duration()) {
    return absl::StrCat(who, " ran for ", FormatDuration(unsampled), " in these ", during,
                        ", and got no sample. If it mostly waits, see where with --kind=wall.");
  }
  if (brief_time > kSchedulerLag) {
    return absl::StrCat(
        who, " got no sample in these ", during, ", but ran for ", FormatDuration(brief_time),
        " since the attach. That is too little to be sure of one. Use a shorter --period.");
  }
  return absl::StrCat(who, " used next to no CPU time in these ", during,
                      ", and only running threads are sampled. Put it under load, then run "
                      "`profctl fetch --duration 10s`, or see where it waits with --kind=wall.",
                      HintAtChildren(capture));
}

}  // namespace profd
