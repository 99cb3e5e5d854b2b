#include "export/report/text_allocations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "export/frames/allocation_sites.h"
#include "export/frames/measure.h"
#include "export/frames/table.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

constexpr size_t kMaxSites = 15;
constexpr size_t kMaxClasses = 20;
constexpr size_t kMaxGrowing = 5;

// Lists the first `limit` of `items`, and sums up the others. `row_for` names one.
template <typename Item, typename RowFor>
void WriteMeasures(const v1::Profile& profile, const std::vector<Item>& items, size_t limit,
                   RowFor row_for, Page& page) {
  const bool exact = MeasureOfAll(profile).variance == 0;
  const uint64_t whole = profile.header().total_weight();
  uint64_t rest = whole;
  std::vector<Row> rows;
  for (const Item& item : std::span(items).first(std::min(items.size(), limit))) {
    Row& row = rows.emplace_back(row_for(item));
    row.figures = {ShareCell(item.measure.weight, whole), {FormatSize(item.measure.weight)}};
    if (!exact) row.figures.push_back({item.measure.Margin(), Style::kFaint});
    row.figures.push_back({FormatCount(item.measure.RoundedObjects())});
    rest -= item.measure.weight;
  }
  if (items.size() > limit) {
    Row others{
        .figures = {{Percent(rest, whole), Style::kFaint}, {FormatSize(rest), Style::kFaint}},
        .name = {CountOf(items.size() - limit, "other"), Style::kFaint}};
    others.figures.resize(rows[0].figures.size());
    rows.push_back(others);
  }
  std::vector<std::string> headings = {"Share", "Size", "Error", "Objects"};
  if (exact) std::erase(headings, "Error");
  page.Table(headings, std::move(rows));
}

Row RowForSite(const v1::Profile& profile, const AllocationSite& site) {
  Row row = Table(profile, ExportOptions::By::kFunction).RowFor(site.function);
  if (site.line != 0) {
    row.remark = std::string(BaseName(profile.files(site.file))) + ":" + std::to_string(site.line);
  }
  return row;
}

std::string Sparkline(std::span<const uint64_t> values) {
  constexpr auto kHeights = std::to_array({" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  const auto highest = static_cast<double>(std::ranges::max(values));
  std::string line;
  for (const uint64_t value : values) {
    line += kHeights[static_cast<size_t>(std::ceil(8 * (static_cast<double>(value) / highest)))];
  }
  return line;
}

void WriteGrowth(const v1::Profile& profile, const std::vector<AllocationSite>& sites, Page& page) {
  const auto nanos = static_cast<double>(TrackedNanos(profile.header()));
  std::vector<Row> rows;
  for (const AllocationSite& site : sites) {
    if (!site.KeepsGrowing() || rows.size() == kMaxGrowing) continue;
    const double per_second = static_cast<double>(site.measure.weight) * 1e9 / nanos;
    rows.push_back(RowForSite(profile, site));
    rows.back().figures = {{"+" + FormatSize(std::llround(per_second)) + "/s", Style::kHot},
                           {Sparkline(site.history), Style::kTag}};
  }
  if (rows.empty()) return;
  page.Section("Still growing", "live blocks date from all through the window, as a leak's do");
  page.Table({"Rate", "Old..new"}, std::move(rows));
}

}  // namespace

void WriteAllocations(const v1::Profile& profile, Page& page) {
  if (HasClasses(profile.header().kind())) {
    page.Section("Classes", "select with --class");
    const auto row_for = [](const ClassMeasure& it) { return Row{.name = {it.name}}; };
    WriteMeasures(profile, MeasuresByClass(profile), kMaxClasses, row_for, page);
  }
  const std::vector<AllocationSite> sites = FindAllocationSites(profile);
  page.Section("Top sites", "the nearest caller outside the allocator and its wrappers");
  const auto row_for = [&](const AllocationSite& site) { return RowForSite(profile, site); };
  WriteMeasures(profile, sites, kMaxSites, row_for, page);
  if (profile.header().allocations().view() == v1::Allocations::LIVE) {
    WriteGrowth(profile, sites, page);
  }
}

}  // namespace profd
