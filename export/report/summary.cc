#include "export/report/summary.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/input/local_time.h"
#include "base/text.h"
#include "base/units.h"
#include "export/frames/measure.h"
#include "profile/query/filter.h"
#include "profile/weight.h"

namespace profd {
namespace {

std::string Time(uint64_t nanos) { return FormatDuration(Duration(nanos)); }

void AddTitle(const v1::Profile& profile, Summary& summary) {
  const std::string subject = TitleOf(profile.header());
  std::set<int32_t> pids;
  std::vector<std::string> names;
  for (const v1::Process& process : profile.processes()) {
    pids.insert(process.pid());
    constexpr size_t kMoreThanFit = 40;
    if (names.size() < kMoreThanFit && std::ranges::count(names, process.name()) == 0) {
      names.push_back(process.name());
    }
  }
  if (pids.empty()) return summary.SetTitle(subject);
  if (pids.size() > 1) {
    return summary.SetTitle(subject + " of " + CountOf(pids.size(), "process", "processes"),
                            absl::StrJoin(names, ", "));
  }
  const v1::Process& last = *profile.processes().rbegin();
  summary.SetTitle(subject + " of " + last.name() + ", pid " + std::to_string(last.pid()),
                   last.command_line());
}

// Each program reads the offset between the clocks for itself, a little differently. So a time that
// was typed as 16:01:27 can come back just short of it.
absl::Time WallTime(const v1::Header& header, uint64_t nanos) {
  return absl::FromUnixNanos(header.wall_clock_offset_ns()) + absl::Nanoseconds(nanos) +
         absl::Microseconds(500);
}

std::string DescribeWindow(const v1::Header& header) {
  const absl::Time start = WallTime(header, header.start_ns());
  const absl::Time end = start + absl::Nanoseconds(WindowNanos(header));
  const bool same_day = FormatLocalTime("%F", start) == FormatLocalTime("%F", end);
  return Time(WindowNanos(header)) + ", from " + FormatLocalTime("%F %T", start) + " to " +
         FormatLocalTime(same_day ? "%T %Z" : "%F %T %Z", end);
}

std::string DescribeSamples(const v1::Profile& profile) {
  const v1::Header& header = profile.header();
  const uint64_t longest =
      std::ranges::max_element(profile.contexts(), {}, &v1::Context::period_ns)->period_ns();
  std::string text = FormatCount(header.sample_count()) + ", one per " + Time(header.period_ns());
  if (longest != header.period_ns()) text += " to " + Time(longest) + " and weighted by it";
  text += ": " + Time(header.total_weight()) + " of CPU";
  if (WindowNanos(header) > 0) {
    text += ", " + Percent(header.total_weight(), WindowNanos(header)) + " of one core";
  }
  return text;
}

void AddThreadTime(const v1::Profile& profile, Summary& summary) {
  const v1::Header& header = profile.header();
  std::array<uint64_t, v1::Context::State_ARRAYSIZE> times{};
  std::set<uint32_t> threads;
  for (int i = 0; i < profile.samples().context_size(); ++i) {
    const v1::Context& context = profile.contexts(profile.samples().context(i));
    if (v1::Context::State_IsValid(context.state()))
      times[context.state()] += SampleWeight(profile, i);
    threads.insert(context.thread());
  }
  std::vector<std::string> parts;
  for (const auto& [state, words] :
       {std::pair{v1::Context::RUNNING, " running"}, std::pair{v1::Context::BLOCKED, " blocked"},
        std::pair{v1::Context::PREEMPTED, " runnable but preempted"}}) {
    if (times[state] > 0) parts.push_back(Percent(times[state], header.total_weight()) + words);
  }
  summary.Add("Time", Time(header.total_weight()) + " in " + CountOf(threads.size(), "thread") +
                          ": " + absl::StrJoin(parts, ", "));
}

std::string DescribeTracking(const v1::Header& header) {
  const v1::Allocations& allocations = header.allocations();
  const auto clock = [&](uint64_t nanos) {
    return FormatLocalTime("%F %T", WallTime(header, nanos));
  };

  std::string text = allocations.allocator() + (allocations.allocator().empty() ? "" : " ") +
                     "since " + clock(allocations.tracked_since_ns());
  if (allocations.stopped_ns() != 0) text += ", until " + clock(allocations.stopped_ns());
  if (allocations.from_first_allocation()) return text + "; from the first allocation";
  return allocations.view() == v1::Allocations::LIVE ? text + "; earlier blocks are not seen"
                                                     : text;
}

void AddAllocated(const v1::Profile& profile, Summary& summary) {
  const v1::Allocations& allocations = profile.header().allocations();
  const Measure all = MeasureOfAll(profile);
  const bool exact = allocations.interval_bytes() == 1 && allocations.dropped() == 0 &&
                     allocations.unfollowed() == 0 && all.variance == 0;
  const std::string margin = all.Margin().empty() ? "" : " " + all.Margin();
  summary.Add(allocations.view() == v1::Allocations::LIVE ? "Live" : "Total",
              FormatSize(all.weight) + margin + (exact ? " in " : " in about ") +
                  CountOf(all.RoundedObjects(), "object"),
              Style::kStrong);
  if (allocations.interval_bytes() == 0) {
    return summary.Add("Samples", FormatCount(all.samples) + ", taken in bursts");
  }
  summary.Add("Samples", FormatCount(all.samples) +
                             (exact ? ", one for every allocation, so sizes are exact"
                                    : ", one per " + FormatSize(allocations.interval_bytes()) +
                                          " on average; errors are 95% confidence intervals"));
}

// Of a profile that has samples.
void AddAmount(const v1::Profile& profile, Summary& summary) {
  const v1::Header& header = profile.header();
  if (IsAllocation(header)) return AddAllocated(profile, summary);
  if (HasWaits(header)) return AddThreadTime(profile, summary);
  if (IsPeriodic(header)) return summary.Add("Samples", DescribeSamples(profile));
  summary.Add("Total", DescribeWeight(header, header.total_weight()), Style::kStrong);
  summary.Add("Samples", FormatCount(header.sample_count()) +
                             (header.total_weight() == header.sample_count()
                                  ? ", one for every event"
                                  : ", one per " + DescribeWeight(header, MeanWeight(header)) +
                                        " on average"));
}

// Sampling error and the allocator's own overhead explain a small gap.
void AddUnexplainedGrowth(const v1::Header& header, Summary& summary) {
  const v1::Allocations& allocations = header.allocations();
  const uint64_t explained =
      2 * allocations.live_bytes() + 8 * std::max<uint64_t>(allocations.interval_bytes(), 1 << 20);
  if (!TraitsOf(header.kind()).tracks_heap() ||
      std::cmp_less_equal(allocations.resident_growth_bytes(), explained)) {
    return;
  }
  summary.Add(
      "Note",
      "Resident memory grew by " + FormatSize(allocations.resident_growth_bytes()) +
          " while only " + FormatSize(allocations.live_bytes()) +
          " stayed live in malloc. The rest is mapped directly, as a runtime's own heap is, "
          "or was freed and is kept by the allocator.",
      Style::kWarning);
}

const char* DescribeEnd(v1::WalkEnd reason) {
  switch (reason) {
    case v1::WALK_END_COPY_LIMIT:
      return "larger than the copy, with callers in doubt";
    case v1::WALK_END_DEPTH_LIMIT:
      return "deeper than the limit (raise --depth, of profd or `profctl set`)";
    case v1::WALK_END_NO_RULE:
      return "in code without unwind information";
    case v1::WALK_END_BAD_FRAME:
      return "at an invalid frame";
    case v1::WALK_END_NO_USER_STACK:
      return "with no user stack";
    default:
      return "for another reason";
  }
}

const char* DescribeEndOfWait(v1::WalkEnd reason) {
  if (reason == v1::WALK_END_NO_USER_STACK) return "measured, but with no stack seen";
  return reason == v1::WALK_END_COPY_LIMIT ? "too brief or too deep to copy" : DescribeEnd(reason);
}

// Waits differ so much in length that a count of them would say nothing, so they go by time.
void AddCompleteness(const v1::Profile& profile, Summary& summary) {
  const v1::Header& header = profile.header();
  const bool by_time = HasWaits(header);
  std::map<v1::WalkEnd, uint64_t> amounts;
  if (by_time) {
    for (int i = 0; i < profile.samples().walk_end_size(); ++i) {
      amounts[profile.samples().walk_end(i)] += SampleWeight(profile, i);
    }
  } else {
    for (const v1::WalkEndCount& end : header.walk_ends()) amounts[end.reason()] = end.samples();
  }
  const uint64_t whole = by_time ? header.total_weight() : header.sample_count();
  const uint64_t complete = amounts[v1::WALK_END_COMPLETE];
  std::vector<std::string> cuts;
  for (const auto& [end, amount] : amounts) {
    if (end == v1::WALK_END_COMPLETE) continue;
    cuts.push_back(by_time ? Time(amount) + " " + DescribeEndOfWait(end)
                           : FormatCount(amount) + " " + DescribeEnd(end));
  }
  std::string text = Percent(complete, whole) + (by_time ? " complete, by time" : " complete");
  if (header.continued_stacks() > 0) {
    text += "; " + FormatCount(header.continued_stacks()) + " continued beyond the copy";
  }
  if (!cuts.empty()) text += "; truncated: " + absl::StrJoin(cuts, ", ");
  summary.Add("Stacks", text, whole - complete > whole / 20 ? Style::kWarning : Style::kPlain);
}

// Processes that can give the same names share a line.
void AddNames(const v1::Profile& profile, Summary& summary) {
  constexpr size_t kMaxPids = 4;
  std::map<std::string, std::set<int32_t>> pids;
  for (const v1::Process& process : profile.processes()) {
    if (!process.names().empty()) pids[process.names()].insert(process.pid());
  }
  for (const auto& [names, those] : pids) {
    const std::string whose = those.size() > kMaxPids
                                  ? CountOf(those.size(), "process", "processes")
                                  : "pid " + absl::StrJoin(those, ", ");
    summary.Add("Names", profile.processes_size() == 1 ? names : absl::StrCat(whose, ": ", names));
  }
}

std::string DescribeMostUnsampled(const v1::Profile& profile) {
  const v1::Process& most =
      *std::ranges::max_element(profile.processes(), {}, &v1::Process::unsampled_ns);
  return "Of the unsampled time, " +
         Percent(most.unsampled_ns(), profile.header().losses().unsampled_ns()) + " is of " +
         most.name() + ", pid " + std::to_string(most.pid()) +
         ", or of its descendants that ran only briefly.";
}

void AddLosses(const v1::Profile& profile, Summary& summary) {
  const v1::Header& header = profile.header();
  const v1::Losses& losses = header.losses();
  const std::string text = DescribeLosses(losses, header.allocations());
  if (text.empty() && IsPeriodic(header) && !losses.checked()) {
    return summary.Add("Lost", "no sample, but CPU time was not checked against the scheduler");
  }
  summary.facts.push_back(FactOnLosses(text));
  if (losses.checked() && losses.unsampled_ns() > 0 && profile.processes_size() > 1) {
    summary.Add("Note", DescribeMostUnsampled(profile), Style::kWarning);
  }
}

}  // namespace

void Summary::SetTitle(std::string_view text, std::string_view remark) {
  title = Printable(text);
  subtitle = Printable(remark);
}

void Summary::Add(std::string label, std::string_view text, Style style) {
  facts.push_back({std::move(label), Printable(text), style});
}

Summary Summarize(const v1::Profile& profile) {
  Summary summary;
  const v1::Header& header = profile.header();
  AddTitle(profile, summary);
  summary.Add("Window", DescribeWindow(header));
  if (const std::string filter = DescribeFilter(header.filter()); !filter.empty()) {
    summary.Add("Filter", filter);
  }
  if (header.allocations().tracked_since_ns() != 0)
    summary.Add("Tracked", DescribeTracking(header));
  if (header.sample_count() == 0) {
    summary.Add("Samples", "none");
  } else {
    AddAmount(profile, summary);
    AddCompleteness(profile, summary);
    AddNames(profile, summary);
  }
  AddLosses(profile, summary);
  AddUnexplainedGrowth(header, summary);
  for (const std::string& note : header.notes()) summary.Add("Note", note, Style::kWarning);
  return summary;
}

void WriteSummary(const v1::Profile& profile, Page& page) {
  const Summary summary = Summarize(profile);
  page.Title(summary.title, summary.subtitle);
  for (const Summary::Fact& fact : summary.facts) page.Field(fact.label, fact.text, fact.style);
}

std::string FormatWeight(const v1::Header& header, uint64_t weight) {
  if (IsTime(header)) return Time(weight);
  return UnitOf(header) == WeightUnit::kBytes ? FormatSize(weight) : FormatCount(weight);
}

std::string DescribeWeight(const v1::Header& header, uint64_t weight) {
  return UnitOf(header) == WeightUnit::kCount ? CountOf(weight, "event")
                                              : FormatWeight(header, weight);
}

const char* WeightHeading(const v1::Header& header) {
  if (IsTime(header)) return "Time";
  return UnitOf(header) == WeightUnit::kBytes ? "Size" : "Events";
}

Summary::Fact FactOnLosses(const std::string& losses) {
  if (losses.empty()) return {"Lost", "nothing"};
  return {"Lost", losses, Style::kWarning};
}

std::string DescribeLosses(const v1::Losses& losses, const v1::Allocations& allocations) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, const char* what, const char* why) {
    if (count > 0) parts.push_back(CountOf(count, what) + why);
  };
  add(losses.ring_full(), "sample", " dropped by the kernel (its ring was full)");
  add(losses.unexplained(), "sample", " dropped by the kernel without a word");
  add(losses.thinned(), "sample", " passed over at random (the rest weigh more)");
  add(losses.over_limit(), "sample", " of processes beyond the limit");
  add(losses.throttles(), "pause", " by the kernel");
  add(losses.aged_out(), "older sample", " aged out (raise profd's --buffer)");
  add(losses.process_records(), "record", " of mappings, forks and exits");
  add(losses.unknown_tags(), "tag", " (shown as [Unknown Tag])");
  add(allocations.dropped(), "allocation sample", " dropped (totals make up for them)");
  add(allocations.unfollowed(), "sampled block",
      " never shown as live (their frees were not watched)");
  if (losses.excess_ns() > 0) {
    parts.push_back("the samples stand for " + Time(losses.excess_ns()) +
                    " more than the scheduler counted, likely time that a hypervisor or "
                    "interrupts took");
  }
  // Last, since its cause may end in a sentence of advice.
  if (losses.unsampled_ns() > 0) {
    const std::string& cause = losses.unsampled_cause();
    parts.push_back(Time(losses.unsampled_ns()) + " of CPU unsampled" +
                    (cause.empty() ? "" : ", likely from " + Printable(cause)));
  }
  return absl::StrJoin(parts, "; ");
}

}  // namespace profd
