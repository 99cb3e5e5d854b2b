#include "engine/query/coverage.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"

namespace profd {
namespace {

// A new process is watched only from the moment at which profd finds it.
Duration NegligibleGap(TimeRange window) {
  using std::chrono::milliseconds;
  return std::clamp<Duration>((window.until - window.from) / 50, milliseconds(10),
                              milliseconds(100));
}

Duration LengthInside(TimeRange range, TimeRange window) {
  range.Intersect(window);
  return range.from < range.until ? range.until - range.from : Duration();
}

}  // namespace

void Coverage::Add(const TargetFacts& target, const SampleStore::History& history,
                   const std::optional<std::vector<TimeRange>>& rounds) {
  const ProcessGroup& group = *target.group;
  group_.insert(group.key);
  covered_.from = std::min(covered_.from, std::max(target.watched.from, history.complete_since));
  covered_.until = std::max(covered_.until, target.watched.until);
  if (history.aged_out > 0 && asked_.from < history.complete_since) {
    cuts_[group.key] = {absl::StrCat(group.service, " (", group.pid, ")"), history};
  }
  if (rounds) AddRounds(target, history.complete_since, *rounds);
  if (target.state == TargetFacts::State::kExited) by_pid_.erase(target.pid);
}

void Coverage::AddRounds(const TargetFacts& target, MonoTime complete_since,
                         std::span<const TimeRange> rounds) {
  const auto [index, is_new] = by_pid_.try_emplace(target.pid, processes_.size());
  if (is_new) processes_.push_back({.life = target.watched});
  Process& process = processes_[index->second];
  process.name = absl::StrCat(target.name, " (", target.pid, ")");
  process.life.until = target.watched.until;
  process.complete_since = complete_since;
  for (TimeRange round : rounds) {
    round.until = std::min(round.until, target.watched.until);
    if (LengthInside(round, asked_) == Duration()) continue;
    if (process.round_goes_on) {
      process.rounds.back().until = round.until;
    } else {
      process.rounds.push_back(round);
    }
    process.round_goes_on =
        target.state == TargetFacts::State::kReplacedByExec && round.until == target.watched.until;
  }
}

std::optional<TimeRange> Coverage::Watched(bool stored) const {
  std::optional<TimeRange> all;
  for (const Process& process : processes_) {
    if (process.rounds.empty()) continue;
    TimeRange own = process.rounds.back();
    if (wanted_ == Rounds::kAll) own.from = process.rounds.front().from;
    if (stored) own.from = std::max(own.from, process.complete_since);
    all = all ? TimeRange{std::min(all->from, own.from), std::max(all->until, own.until)} : own;
  }
  return all;
}

void Coverage::Withhold(const TargetFacts& target) {
  if (target.last_sample != MonoTime() && target.watched.Overlaps(asked_)) {
    ++withheld_[target.group->key];
  }
}

TimeRange Coverage::window() const {
  TimeRange window = asked_;
  if (!group_.empty()) window.Intersect(covered_);
  window.Intersect(Watched(/*stored=*/true).value_or(TimeRange()));
  if (group_.empty() || window.from > window.until) window.from = window.until;
  return window;
}

std::vector<Coverage::Cut> Coverage::CutsInWindow() const {
  const MonoTime start = Watched().value_or(TimeRange()).from;
  std::vector<Cut> cuts;
  for (const auto& [group, cut] : cuts_) {
    if (cut.history.complete_since > start) cuts.push_back(cut);
  }
  return cuts;
}

uint64_t Coverage::aged_out() const {
  uint64_t samples = 0;
  for (const Cut& cut : CutsInWindow()) samples += cut.history.aged_out;
  return samples;
}

void Coverage::NoteUnwatchedTime(std::vector<std::string>& notes) const {
  const TimeRange shown = window();
  std::vector<std::pair<Duration, std::string>> gaps;
  bool has_earlier_round = false;
  for (const Process& process : processes_) {
    TimeRange alive = process.life;
    alive.Intersect(shown);
    Duration gap = LengthInside(alive, shown);
    for (const TimeRange& round : process.rounds) {
      gap -= LengthInside(round, alive);
      has_earlier_round |= round.until <= shown.from && round.until > process.complete_since;
    }
    if (gap > NegligibleGap(shown)) gaps.emplace_back(gap, process.name);
  }
  if (!gaps.empty()) {
    const auto& [gap, name] = *std::ranges::max_element(gaps);
    notes.push_back(absl::StrCat(
        "For ", FormatDuration(gap), " of this window, ", name, " was not watched",
        gaps.size() > 1 ? ", and there are gaps in " +
                              CountOf(gaps.size() - 1, "other process", "other processes")
                        : "",
        ". Nothing from that time is counted."));
  }
  if (has_earlier_round) {
    notes.push_back(
        absl::StrCat("This window starts where watching was last turned on. For the round before, "
                     "fetch with --to ",
                     ToNanos(shown.from) / 1000, "us."));
  }
}

std::vector<std::string> Coverage::Notes() const {
  std::vector<std::string> notes;
  const TimeRange shown = window();
  if (was_watched()) NoteUnwatchedTime(notes);
  const std::vector<Cut> cuts = CutsInWindow();
  const auto shortest =
      std::ranges::max_element(cuts, {}, [](const Cut& it) { return it.history.complete_since; });
  if (shortest != cuts.end() && shortest->history.complete_since > shown.from) {
    const Duration whole = shown.until - std::min(shown.until, shortest->history.complete_since);
    notes.push_back(absl::StrCat(
        "The older samples of ", shortest->name,
        cuts.size() > 1 ? " and " + CountOf(cuts.size() - 1, "other target") : "",
        " have aged out, so shares between targets are right only for the last ",
        FormatDuration(whole), " of this window. Pick one target, or a shorter window."));
  }
  uint64_t withheld = 0;
  for (const auto& [group, count] : withheld_) withheld += group_.contains(group) ? count : 0;
  if (withheld > 0) {
    notes.push_back(absl::StrCat("This leaves out ",
                                 CountOf(withheld, "related process", "related processes"),
                                 " with privileges that you lack, or too short-lived for profd to "
                                 "tell. Use sudo to see all."));
  }
  return notes;
}

}  // namespace profd
