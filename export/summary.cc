#include "export/summary.h"

#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/units.h"
#include "profile/filter.h"

namespace profd {
namespace {

std::string Time(uint64_t nanos) { return FormatDuration(Duration(nanos)); }

void WriteTitle(const v1::Profile& profile, Page& page) {
  std::set<int32_t> pids;
  std::vector<std::string> names;
  for (const v1::Process& process : profile.processes()) {
    pids.insert(process.pid());
    constexpr size_t kMoreThanFit = 40;
    if (names.size() < kMoreThanFit && std::ranges::count(names, process.name()) == 0) {
      names.push_back(process.name());
    }
  }
  if (pids.empty()) return page.Title("CPU profile");
  if (pids.size() > 1) {
    return page.Title("CPU profile of " + CountOf(pids.size(), "process", "processes"),
                      absl::StrJoin(names, ", "));
  }
  const v1::Process& last = *profile.processes().rbegin();
  page.Title("CPU profile of " + last.name() + ", pid " + std::to_string(last.pid()),
             last.command_line());
}

uint64_t WindowNanos(const v1::Header& header) {
  return std::max(header.start_ns(), header.end_ns()) - header.start_ns();
}

std::string DescribeWindow(const v1::Header& header) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time start =
      absl::FromUnixNanos(header.wall_clock_offset_ns()) + absl::Nanoseconds(header.start_ns());
  const absl::Time end = start + absl::Nanoseconds(WindowNanos(header));
  const bool same_day = absl::ToCivilDay(start, zone) == absl::ToCivilDay(end, zone);
  return Time(WindowNanos(header)) + ", from " + absl::FormatTime("%F %T", start, zone) + " to " +
         absl::FormatTime(same_day ? "%T %Z" : "%F %T %Z", end, zone);
}

std::string DescribeSamples(const v1::Profile& profile) {
  const v1::Header& header = profile.header();
  if (header.sample_count() == 0) return "none";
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

const char* DescribeEnd(v1::WalkEnd reason) {
  switch (reason) {
    case v1::WALK_END_COPY_LIMIT:
      return "larger than the copy (raise profd's --stack-copy)";
    case v1::WALK_END_DEPTH_LIMIT:
      return "deeper than the limit (raise it with `profctl set --depth`)";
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

void WriteCompleteness(const v1::Header& header, Page& page) {
  uint64_t complete = 0;
  std::vector<std::string> cuts;
  for (const v1::WalkEndCount& end : header.walk_ends()) {
    if (end.reason() == v1::WALK_END_COMPLETE) {
      complete = end.samples();
    } else {
      cuts.push_back(FormatCount(end.samples()) + " " + DescribeEnd(end.reason()));
    }
  }
  std::string text = Percent(complete, header.sample_count()) + " complete";
  if (!cuts.empty()) text += "; truncated: " + absl::StrJoin(cuts, ", ");
  const bool many_cut = complete * 100 < header.sample_count() * 95;
  page.Field("Stacks", text, many_cut ? Style::kWarning : Style::kPlain);
}

}  // namespace

void WriteSummary(const v1::Profile& profile, Page& page) {
  const v1::Header& header = profile.header();
  WriteTitle(profile, page);
  page.Field("Window", DescribeWindow(header));
  if (const std::string filter = DescribeFilter(header.filter()); !filter.empty()) {
    page.Field("Filter", filter);
  }
  page.Field("Samples", DescribeSamples(profile));
  if (header.sample_count() > 0) WriteCompleteness(header, page);
  WriteLosses(header.losses(), page);
  for (const std::string& note : header.notes()) page.Field("Note", note, Style::kWarning);
}

void WriteLosses(const v1::Losses& losses, Page& page) {
  const std::string text = DescribeLosses(losses);
  page.Field("Lost", text.empty() ? "nothing" : text,
             text.empty() ? Style::kPlain : Style::kWarning);
}

std::string DescribeLosses(const v1::Losses& losses) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, const char* what, const char* why) {
    if (count > 0) parts.push_back(CountOf(count, what) + why);
  };
  add(losses.ring_full(), "sample", " dropped by the kernel (its ring was full)");
  add(losses.throttles(), "pause", " by the kernel (lengthen --period)");
  add(losses.aged_out(), "older sample", " aged out (raise profd's --buffer)");
  if (losses.unsampled_ns() > 0) parts.push_back(Time(losses.unsampled_ns()) + " of CPU unsampled");
  add(losses.process_records(), "record", " of mappings, forks and exits");
  add(losses.unknown_tags(), "tag", " (shown as [Unknown Tag])");
  return absl::StrJoin(parts, "; ");
}

}  // namespace profd
