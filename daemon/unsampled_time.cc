#include "daemon/unsampled_time.h"

#include <absl/container/flat_hash_map.h>

namespace profd {
namespace {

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
      capture.brief_cpu_time = std::max(capture.brief_cpu_time, accounts[i]->time_passed_on());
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

}  // namespace profd
