#include "export/report/top_lines.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "export/frames/table.h"
#include "export/report/summary.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr size_t kMaxLines = 5;

// For each stack, its innermost managed frame, or null.
std::vector<const v1::SourceFrame*> InnermostManaged(const v1::Profile& profile) {
  const v1::Stacks& stacks = profile.stacks();
  std::vector<const v1::SourceFrame*> frames(stacks.callers_size() + 1);
  for (int i = 0; i < stacks.callers_size(); ++i) {
    const v1::Location& location = profile.locations(stacks.location(i));
    const bool is_managed =
        !location.frames().empty() && !profile.codes(location.code()).invisible() &&
        profile.functions(location.frames(0).function()).kind() == v1::Function::MANAGED;
    frames[i + 1] = is_managed ? &location.frames(0) : frames[stacks.callers(i)];
  }
  return frames;
}

}  // namespace

void WriteTopLines(const v1::Profile& profile, Page& page) {
  using Line = std::tuple<uint32_t, uint32_t, uint32_t>;
  const std::vector<const v1::SourceFrame*> innermost = InnermostManaged(profile);
  std::map<Line, uint64_t> weights;
  for (int i = 0; i < profile.samples().stack_size(); ++i) {
    const v1::SourceFrame* frame = innermost[profile.samples().stack(i)];
    if (frame == nullptr || frame->line() == 0) continue;
    weights[{frame->function(), frame->file(), frame->line()}] += SampleWeight(profile, i);
  }
  if (weights.empty()) return;
  std::vector<std::pair<Line, uint64_t>> lines(weights.begin(), weights.end());
  std::ranges::stable_sort(lines, std::greater(), &std::pair<Line, uint64_t>::second);
  lines.resize(std::min(lines.size(), kMaxLines));
  std::vector<Row> rows;
  rows.reserve(lines.size());
  for (const auto& [place, weight] : lines) {
    const auto& [function, file, line] = place;
    rows.push_back(
        {.figures = {ShareCell(weight, profile.header().total_weight()),
                     {FormatWeight(profile.header(), weight)}},
         .name = {profile.functions(function).name(), Style::kManaged},
         .remark = std::string(BaseName(profile.files(file))) + ":" + std::to_string(line)});
  }
  page.Section("Top lines", "of managed code, with the native code that each calls");
  page.Table({}, std::move(rows));
}

}  // namespace profd
