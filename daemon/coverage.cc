#include "daemon/coverage.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"

namespace profd {

void Coverage::Add(const TargetFacts& target, const SampleStore::History& history) {
  const Series& series = *target.series;
  series_.insert(series.key);
  covered_.from = std::min(covered_.from, std::max(target.watched.from, history.complete_since));
  covered_.until = std::max(covered_.until, target.watched.until);
  if (history.aged_out > 0 && asked_.from < history.complete_since) {
    cuts_[series.key] = {absl::StrCat(series.service, " (", series.pid, ")"), history};
  }
}

void Coverage::Withhold(const TargetFacts& target) {
  if (target.last_sample != MonoTime() && target.watched.Overlaps(asked_)) {
    ++withheld_[target.series->key];
  }
}

TimeRange Coverage::window() const {
  TimeRange window = asked_;
  if (!series_.empty()) window.Intersect(covered_);
  if (series_.empty() || window.from > window.until) window.from = window.until;
  return window;
}

uint64_t Coverage::aged_out() const {
  uint64_t samples = 0;
  for (const auto& [series, cut] : cuts_) samples += cut.history.aged_out;
  return samples;
}

std::vector<std::string> Coverage::Notes() const {
  std::vector<std::string> notes;
  const TimeRange shown = window();
  const auto shortest = std::ranges::max_element(
      cuts_, {}, [](const auto& it) { return it.second.history.complete_since; });
  if (shortest != cuts_.end() && shortest->second.history.complete_since > shown.from) {
    const Duration whole =
        shown.until - std::min(shown.until, shortest->second.history.complete_since);
    notes.push_back(absl::StrCat(
        "The older samples of ", shortest->second.name,
        cuts_.size() > 1 ? " and " + CountOf(cuts_.size() - 1, "other target") : "",
        " have aged out, so shares between targets are right only for the last ",
        FormatDuration(whole), " of this window. Pick one target, or a shorter window."));
  }
  uint64_t withheld = 0;
  for (const auto& [series, count] : withheld_) withheld += series_.contains(series) ? count : 0;
  if (withheld > 0) {
    notes.push_back(absl::StrCat("This leaves out ",
                                 CountOf(withheld, "related process", "related processes"),
                                 " with privileges that you lack, or too short-lived for profd to "
                                 "tell. Use sudo to see all."));
  }
  return notes;
}

}  // namespace profd
