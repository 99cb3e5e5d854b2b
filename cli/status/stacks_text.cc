#include "cli/status/stacks_text.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "export/page.h"

namespace profd {
namespace {

using Group = std::vector<const v1::ThreadStack*>;

// Fewer alike frames in a row are written out.
constexpr int kShortestFold = 4;

// Of threads that differ only in id and name. Running ones first, and then the rarest: the odd
// thread out is the one to read.
std::vector<Group> GroupsOf(const v1::ProcessStacks& process) {
  std::vector<Group> groups;
  std::map<std::string, size_t> indexes;
  for (const v1::ThreadStack& thread : process.threads()) {
    v1::ThreadStack anonymous = thread;
    anonymous.clear_tid();
    anonymous.clear_name();
    const auto [index, is_new] = indexes.try_emplace(anonymous.SerializeAsString(), groups.size());
    (is_new ? groups.emplace_back() : groups[index->second]).push_back(&thread);
  }
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::tuple(group[0]->state() != "running", group.size(), group[0]->tid());
  });
  return groups;
}

// "worker (12, 13), timer (14)".
std::string Members(const Group& group) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<int32_t>> tids;
  for (const v1::ThreadStack* thread : group) {
    if (!tids.contains(thread->name())) names.push_back(thread->name());
    tids[thread->name()].push_back(thread->tid());
  }
  for (std::string& name : names)
    name = absl::StrCat(name, " (", absl::StrJoin(tids[name], ", "), ")");
  return absl::StrJoin(names, ", ");
}

std::string Place(const v1::StackEntry& frame) {
  std::string place = frame.file().empty() ? frame.module() : std::string(BaseName(frame.file()));
  if (frame.line() != 0) absl::StrAppend(&place, ":", frame.line());
  return place;
}

const char* WhyTruncated(v1::WalkEnd end) {
  if (end == v1::WALK_END_DEPTH_LIMIT) return "see more with `profctl set --depth`";
  if (end == v1::WALK_END_COPY_LIMIT) return "the rest could not be copied in time";
  return "its caller could not be found";
}

Row TextRow(std::string text, Style style, std::string remark = "") {
  return {.figures = {{}},
          .name = {std::move(text), style},
          .remark = std::move(remark),
          .is_function = false};
}

std::vector<Row> RowsOf(const v1::ThreadStack& thread) {
  std::vector<Row> rows;
  const auto& frames = thread.frames();
  for (int at = 0; at < frames.size();) {
    const v1::StackEntry& frame = frames[at];
    const std::string place = Place(frame);
    const auto other = std::find_if(frames.begin() + at, frames.end(), [&](const auto& it) {
      return it.function() != frame.function() || Place(it) != place;
    });
    const int alike = other - frames.begin() - at;
    rows.push_back(
        {.figures = {{std::to_string(at), Style::kFaint}},
         .name = {frame.function(), frame.module() == "[kernel]" ? Style::kFaint : Style::kPlain},
         .suffix = (alike >= kShortestFold ? " ×" + FormatCount(alike) : "") +
                   (frame.inlined() ? " (inlined)" : ""),
         .remark = place});
    at += alike >= kShortestFold ? alike : 1;
  }
  if (frames.empty()) {
    if (thread.state() != "exited") rows.push_back(TextRow("[Not Seen]", Style::kWarning));
  } else if (thread.walk_end() != v1::WALK_END_COMPLETE) {
    rows.push_back(TextRow("[Truncated]", Style::kWarning, WhyTruncated(thread.walk_end())));
  }
  return rows;
}

void WriteProcess(const v1::ProcessStacks& process, Page& page) {
  const std::vector<Group> groups = GroupsOf(process);
  page.Title(absl::StrCat(process.name(), ", pid ", process.pid(), ": ",
                          CountOf(process.threads_size(), "thread"), " in ",
                          CountOf(groups.size(), "stack")),
             process.command_line());
  for (const std::string& note : process.notes()) page.Field("Note", note, Style::kWarning);
  for (const Group& group : groups) {
    const v1::ThreadStack& thread = *group[0];
    page.Section(absl::StrCat(CountOf(group.size(), "thread"), " ", thread.state(),
                              thread.system_call().empty() ? "" : " in ", thread.system_call()),
                 Members(group));
    page.Table({}, RowsOf(thread));
  }
}

}  // namespace

std::string StacksText(const v1::GetStacksResponse& stacks, const ExportOptions& options) {
  if (stacks.processes().empty())
    return "No target is running. Add one with `profctl attach PID`.\n";
  std::vector<std::string> pages;
  for (const v1::ProcessStacks& process : stacks.processes()) {
    Page page(options);
    WriteProcess(process, page);
    pages.push_back(std::move(page).Finish());
  }
  return absl::StrJoin(pages, "\n");
}

}  // namespace profd
