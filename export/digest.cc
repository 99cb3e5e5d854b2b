#include "export/digest.h"

#include <vector>

#include "export/frames/totals.h"
#include "export/summary.h"

namespace profd {

std::string ExportDigest(const v1::Profile& profile, const ExportOptions& options) {
  constexpr size_t kMostFunctions = 5;
  const FrameTree tree = BuildFrameTree(profile);
  const uint64_t whole = profile.header().total_weight();
  std::vector<Row> rows;
  for (const LabelTotals& totals : TotalsByLabel(tree, ExportOptions::By::kFunction)) {
    const uint64_t self = totals.self[kBefore].weight;
    if (self == 0 || rows.size() == kMostFunctions) break;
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
