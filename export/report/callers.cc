#include "export/report/callers.h"

#include <algorithm>
#include <vector>

#include "base/units.h"
#include "export/frames/table.h"
#include "export/report/summary.h"

namespace profd {
namespace {

constexpr int kMaxEdges = 25;

std::string DescribeShare(uint64_t samples, uint64_t weight, const v1::Profile& profile) {
  if (samples == 0) return "no samples";
  return Percent(weight, profile.header().total_weight()) +
         " of the profile: " + DescribeWeight(profile.header(), weight) + " in " +
         CountOf(samples, "sample");
}

void WriteEdges(const v1::Profile& profile, uint32_t function,
                const google::protobuf::RepeatedPtrField<v1::Edge>& edges, Page& page) {
  if (edges.empty()) return page.Paragraph("None in any sample.");
  const Table table(profile, ExportOptions::By::kFunction);
  std::vector<Row> rows;
  for (int i = 0; i < std::min(edges.size(), kMaxEdges); ++i) {
    const v1::Edge& edge = edges[i];
    Row& row = rows.emplace_back(table.RowFor(edge.index()));
    row.figures = {ShareCell(edge.weight(), table.Ticks(function).inclusive_weight()),
                   {FormatWeight(profile.header(), edge.weight())},
                   {FormatCount(edge.count())}};
    if (edge.index() == function) row.suffix = " (itself)";
  }
  page.Table({"Share", WeightHeading(profile.header()), "Samples"}, std::move(rows));
  if (edges.size() > kMaxEdges) {
    page.Paragraph(CountOf(edges.size() - kMaxEdges, "other") +
                   "; the json format of `profctl fetch` or `show` has them all.");
  }
}

}  // namespace

std::string ExportCallers(const v1::Profile& profile, std::span<const uint32_t> functions,
                          const ExportOptions& options) {
  Page page(options);
  WriteSummary(profile, page);
  for (const uint32_t function : functions) {
    WriteFunctionHeading(profile, function, page);
    page.Section("Callers", "as shares of its total; with recursion, a sample can have several");
    WriteEdges(profile, function, profile.functions(function).callers(), page);
    page.Section("Callees");
    WriteEdges(profile, function, profile.functions(function).callees(), page);
  }
  return std::move(page).Finish();
}

void WriteFunctionHeading(const v1::Profile& profile, uint32_t function, Page& page) {
  const Table table(profile, ExportOptions::By::kFunction);
  const v1::Ticks& ticks = table.Ticks(function);
  page.Section(table.Name(function), table.Where(function));
  page.Field("Total", DescribeShare(ticks.inclusive(), ticks.inclusive_weight(), profile));
  page.Field("Self", DescribeShare(ticks.exclusive(), ticks.exclusive_weight(), profile));
}

}  // namespace profd
