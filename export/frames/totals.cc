#include "export/frames/totals.h"

#include <algorithm>
#include <tuple>

namespace profd {

std::vector<LabelTotals> TotalsByLabel(const FrameTree& tree, ExportOptions::By by) {
  std::vector<LabelTotals> rows(tree.labels.size());
  std::vector<const FrameTree::Group*> counted_for(rows.size());
  for (const FrameTree::Group& group : tree.groups) {
    const size_t side = tree.contexts[group.context].side;
    rows[tree.FrameAt(group.site).LabelBy(by)].self[side] += group.measure;
    for (uint32_t node = group.site; node != 0; node = tree.ParentOf(node)) {
      const uint32_t label = tree.FrameAt(node).LabelBy(by);
      if (std::exchange(counted_for[label], &group) == &group) continue;
      rows[label].label = label;
      rows[label].total[side] += group.measure;
    }
  }
  std::erase_if(rows, [](const LabelTotals& row) {
    return row.total[kBefore].samples + row.total[kAfter].samples == 0;
  });
  std::ranges::sort(rows, {}, [](const LabelTotals& row) {
    return std::tuple(~(row.self[kBefore].weight + row.self[kAfter].weight),
                      ~(row.total[kBefore].weight + row.total[kAfter].weight), row.label);
  });
  return rows;
}

Measures WholeOf(const FrameTree& tree) {
  Measures whole;
  for (const FrameTree::Group& group : tree.groups) {
    whole[tree.contexts[group.context].side] += group.measure;
  }
  return whole;
}

Row RowOf(const Label& label) {
  if (label.is_tag()) return {.name = {label.name, Style::kTag}, .is_function = false};
  return {.name = {label.name, label.is_managed() ? Style::kManaged : Style::kPlain},
          .remark = label.where};
}

}  // namespace profd
