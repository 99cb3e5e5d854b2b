#include "export/report/text.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/units.h"
#include "export/frames/table.h"
#include "export/frames/totals.h"
#include "export/page.h"
#include "export/report/summary.h"
#include "export/report/text_allocations.h"
#include "export/report/text_tree.h"
#include "export/report/top_lines.h"
#include "export/short_name.h"
#include "profile/tags.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr size_t kMaxShares = 8;
constexpr size_t kMaxFunctions = 15;

Cell Bar(uint64_t part, uint64_t whole, size_t columns) {
  constexpr auto kEighths = std::to_array({" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"});
  auto eighths = std::lround(8.0 * columns * part / std::max<uint64_t>(whole, 1));
  Cell bar{.style = Style::kTag};
  for (size_t i = 0; i < columns; ++i, eighths -= 8)
    bar.text += kEighths[std::clamp(eighths, 0L, 8L)];
  return bar;
}

// Equal weights stay in the order of their keys.
template <typename Key>
std::vector<std::pair<Key, uint64_t>> HeaviestFirst(const std::map<Key, uint64_t>& weights) {
  std::vector<std::pair<Key, uint64_t>> sorted(weights.begin(), weights.end());
  std::ranges::stable_sort(sorted, {}, [](const auto& it) { return ~it.second; });
  return sorted;
}

// Splits the whole by something that a sample's context says.
class Shares {
 public:
  using Label = std::function<std::string(const v1::Context&)>;

  Shares(const v1::Profile& profile, Page& page)
      : profile_(profile), page_(page), weights_(profile.contexts_size()) {
    for (int i = 0; i < profile.samples().context_size(); ++i) {
      weights_[profile.samples().context(i)] += SampleWeight(profile, i);
    }
  }

  void Write(const std::string& title, const std::string& remark, const Label& label) const {
    std::map<std::string, uint64_t> sums;
    for (size_t i = 0; i < weights_.size(); ++i) sums[label(profile_.contexts(i))] += weights_[i];
    std::vector<std::pair<std::string, uint64_t>> shares = HeaviestFirst(sums);
    if (shares.size() > kMaxShares) {
      shares[kMaxShares - 1].first = FormatCount(shares.size() - kMaxShares + 1) + " others";
      for (; shares.size() > kMaxShares; shares.pop_back())
        shares[kMaxShares - 1].second += shares.back().second;
    }
    const uint64_t whole = profile_.header().total_weight();
    std::vector<Row> rows;
    rows.reserve(shares.size());
    for (const auto& [name, weight] : shares) {
      rows.push_back({.figures = {{Percent(weight, whole)},
                                  {FormatWeight(profile_.header(), weight)},
                                  Bar(weight, whole, std::min<size_t>(page_.width() / 4, 20))},
                      .name = {name},
                      .is_function = false});
    }
    page_.Section(title, remark);
    page_.Table({}, std::move(rows));
  }

 private:
  const v1::Profile& profile_;
  Page& page_;
  // By context.
  std::vector<uint64_t> weights_;
};

std::string DescribeTagSource(const v1::Profile& profile) {
  const auto count = [&](v1::TagSource source) {
    return std::ranges::count(profile.processes(), source, &v1::Process::tag_source);
  };
  const int from_sdk = count(v1::TAG_SOURCE_SDK);
  const int exact = from_sdk + count(v1::TAG_SOURCE_VM);
  if (exact == 0) return "inferred from the stacks";
  const char* source = from_sdk == exact ? "the SDK"
                       : from_sdk == 0   ? "the VM"
                                         : "the SDK or the VM";
  if (exact == profile.processes_size()) return std::string("exact, from ") + source;
  return "exact in " + CountOf(exact, "process", "processes") + ", from " + source +
         "; else inferred from the stacks";
}

void WriteTags(const v1::Profile& profile, const Shares& shares) {
  const bool has_waits = HasWaits(profile.header());
  const std::string remark =
      has_waits ? "with the system call, or the VM tag if running; select with --vm-tag"
                : DescribeTagSource(profile);
  shares.Write(has_waits ? "States" : "VM tags", remark, [](const v1::Context& context) {
    return context.vm_tag() + (context.vm_entry().empty() ? "" : ": " + context.vm_entry());
  });
  const auto is_labelled = [](const v1::Context& context) {
    return context.user_tag() != "Default";
  };
  if (std::ranges::any_of(profile.contexts(), is_labelled)) {
    shares.Write("User tags", "select with --user-tag", &v1::Context::user_tag);
  }
}

// Where processes of one name do different jobs, as a server's do, their titles tell them apart.
// Returns the names for which that is so, and for which the titles are few enough to list.
std::set<std::string> NamesWithTitles(const v1::Profile& profile) {
  std::map<std::string, std::set<std::string_view>> titles;
  for (const v1::Process& it : profile.processes()) titles[it.name()].insert(it.command_line());
  std::set<std::string> names;
  for (const auto& [name, all] : titles) {
    if (all.size() > 1 && all.size() <= 4 * kMaxShares) names.insert(name);
  }
  return names;
}

// Lists processes or threads one by one if they are few, and otherwise by name and title.
void WriteOwners(const v1::Profile& profile, const Shares& shares, bool threads) {
  using NameAndTitle = std::pair<std::string, std::string>;
  const std::set<std::string> titled = NamesWithTitles(profile);
  const auto owner = [&](const v1::Context& context) -> std::pair<NameAndTitle, int32_t> {
    const v1::Thread& thread = profile.threads(context.thread());
    if (threads) return {{thread.name(), ""}, thread.tid()};
    const v1::Process& process = profile.processes(thread.process());
    const bool has_title = titled.contains(process.name());
    return {{process.name(), has_title ? "  " + process.command_line() : ""}, process.pid()};
  };
  std::map<NameAndTitle, std::set<int32_t>> ids_by_name;
  for (const v1::Context& context : profile.contexts()) {
    ids_by_name[owner(context).first].insert(owner(context).second);
  }
  size_t owners = 0;
  for (const auto& [name, ids] : ids_by_name) owners += ids.size();
  if (owners <= (threads ? profile.processes_size() : 1U)) return;
  shares.Write(
      threads ? "Threads" : "Processes", threads ? "select with --thread" : "select with --pid",
      [&](const v1::Context& context) {
        const auto [key, id] = owner(context);
        const auto& [name, title] = key;
        const size_t alike = ids_by_name[key].size();
        if (owners > kMaxShares && alike > 1) {
          return name + " (" + FormatCount(alike) + (threads ? " threads)" : " processes)") + title;
        }
        return name + (threads ? " (tid " : " (pid ") + std::to_string(id) + ")" + title;
      });
}

// "f › pthread_mutex_lock": the innermost function of the program's own, and what it has called.
std::string WaitingCall(const v1::Profile& profile, uint32_t stack) {
  constexpr auto kSystemModules =
      std::to_array({"libc.so", "libc-", "libpthread", "libstdc++", "ld-"});
  std::string callee;
  for (; stack != 0; stack = profile.stacks().callers(stack - 1)) {
    const v1::Location& location = profile.locations(profile.stacks().location(stack - 1));
    const v1::Function& function = profile.functions(location.frames().rbegin()->function());
    if (function.module() == "[kernel]" || profile.codes(location.code()).invisible()) continue;
    const auto holds = [&](const char* it) { return function.module().starts_with(it); };
    if (std::ranges::none_of(kSystemModules, holds)) {
      return BareName(function.name()) + (callee.empty() ? "" : " › " + callee);
    }
    callee = BareName(function.name());
  }
  return callee;
}

// The leaves of waits are a few functions of the kernel, which say nothing of the program.
void WriteWaitingCalls(const v1::Profile& profile, Page& page) {
  using Call = std::pair<std::string, std::string>;
  std::map<std::pair<uint32_t, std::string>, uint64_t> by_stack;
  for (int i = 0; i < profile.samples().stack_size(); ++i) {
    const v1::Context& context = profile.contexts(profile.samples().context(i));
    if (context.state() == v1::Context::RUNNING) continue;
    std::string state = context.vm_entry().empty() ? context.vm_tag() : context.vm_entry();
    if (context.vm_tag() != kBlockedTag && state != context.vm_tag()) {
      state.insert(0, context.vm_tag() + " ");
    }
    by_stack[{profile.samples().stack(i), state}] += SampleWeight(profile, i);
  }
  std::map<Call, uint64_t> by_call;
  for (const auto& [key, time] : by_stack)
    by_call[{WaitingCall(profile, key.first), key.second}] += time;
  if (by_call.empty()) return;
  std::vector<std::pair<Call, uint64_t>> calls = HeaviestFirst(by_call);
  calls.resize(std::min(calls.size(), kMaxShares));
  std::vector<Row> rows;
  rows.reserve(calls.size());
  for (const auto& [call, time] : calls) {
    rows.push_back({.figures = {ShareCell(time, profile.header().total_weight()),
                                {FormatWeight(profile.header(), time)}},
                    .name = {call.first},
                    .remark = call.second,
                    .is_function = false});
  }
  page.Section("Longest waits", "by the last call before the C library");
  page.Table({}, std::move(rows));
}

void WriteTop(const v1::Profile& profile, ExportOptions::By by, Page& page) {
  const Table table(profile, by);
  std::vector<uint32_t> leaves;
  for (uint32_t index = 0; index < table.size(); ++index) {
    if (table.Ticks(index).exclusive() > 0) leaves.push_back(index);
  }
  std::ranges::sort(leaves, {}, [&](uint32_t index) {
    return std::pair(~table.Ticks(index).exclusive_weight(), index);
  });
  const uint64_t whole = profile.header().total_weight();
  const bool in_samples = IsPeriodic(profile.header());
  const std::string heading = WeightHeading(profile.header());
  uint64_t rest = whole;
  std::vector<Row> rows;
  for (size_t i = 0; i < std::min(leaves.size(), kMaxFunctions); ++i) {
    const v1::Ticks& ticks = table.Ticks(leaves[i]);
    rows.push_back(table.RowFor(leaves[i]));
    if (table.IsTag(leaves[i])) rows.back().remark = "exit frame";
    rows.back().figures = {ShareCell(ticks.exclusive_weight(), whole),
                           {Percent(ticks.inclusive_weight(), whole)},
                           {in_samples ? FormatCount(ticks.exclusive())
                                       : FormatWeight(profile.header(), ticks.exclusive_weight())}};
    rest -= ticks.exclusive_weight();
  }
  if (rest > 0) {
    rows.push_back({.figures = {{Percent(rest, whole), Style::kFaint}, {}, {}},
                    .name = {CountOf(leaves.size() - rows.size(), "other"), Style::kFaint}});
  }
  const bool by_code = by == ExportOptions::By::kCode;
  page.Section(by_code ? "Top code" : "Top functions",
               "Self is its own " + absl::AsciiStrToLower(heading) + "; Total adds its callees'");
  page.Table({"Self", "Total", in_samples ? "Samples" : heading}, std::move(rows));
}

}  // namespace

std::string ExportText(const v1::Profile& profile, const ExportOptions& options) {
  Page page(options);
  WriteSummary(profile, page);
  if (profile.header().sample_count() > 0) {
    const Shares shares(profile, page);
    const bool allocations = IsAllocation(profile.header());
    if (allocations) WriteAllocations(profile, page);
    WriteOwners(profile, shares, /*threads=*/false);
    WriteOwners(profile, shares, /*threads=*/true);
    WriteTags(profile, shares);
    if (HasWaits(profile.header())) WriteWaitingCalls(profile, page);
    if (!allocations) WriteTop(profile, options.by, page);
    WriteTopLines(profile, page);
    WriteTextTree(profile, options, page);
  }
  return std::move(page).Finish();
}

std::string ExportDigest(const v1::Profile& profile, const ExportOptions& options) {
  constexpr size_t kDigestFunctions = 5;
  const FrameTree tree = BuildFrameTree(profile);
  const uint64_t whole = profile.header().total_weight();
  std::vector<Row> rows;
  for (const LabelTotals& totals : TotalsByLabel(tree, ExportOptions::By::kFunction)) {
    const uint64_t self = totals.self[kBefore].weight;
    if (self == 0 || rows.size() == kDigestFunctions) break;
    rows.push_back(RowOf(tree.labels[totals.label]));
    rows.back().figures = {{FormatWeight(profile.header(), self)}, ShareCell(self, whole)};
  }
  Page page(options);
  WriteSummary(profile, page);
  if (!rows.empty()) page.Section("Top functions", "without their callees");
  page.Table({}, std::move(rows));
  return std::move(page).Finish();
}

}  // namespace profd
