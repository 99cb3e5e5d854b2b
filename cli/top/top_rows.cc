#include "cli/top/top_rows.h"

#include <algorithm>
#include <map>
#include <set>

#include "export/frames/totals.h"

namespace profd {
namespace {

std::string NameIn(const FrameTree& tree, const FrameTree::Context& context, TopBy by) {
  const auto tag = [&](uint32_t frame) { return tree.labels[tree.frames[frame].function].name; };
  switch (by) {
    case TopBy::kVmTag:
      return tag(context.vm_tag) + (context.vm_entry ? ": " + tag(*context.vm_entry) : "");
    case TopBy::kUserTag:
      return tag(context.user_tag);
    case TopBy::kProcess:
      return context.process;
    case TopBy::kClass:
      return context.class_name;
    default:
      return context.thread;
  }
}

ExportOptions::By LabelsFor(TopBy by) {
  return by == TopBy::kCode ? ExportOptions::By::kCode : ExportOptions::By::kFunction;
}

std::vector<TopRow> HeaviestFirst(std::vector<TopRow> rows) {
  std::ranges::stable_sort(rows, std::greater(), &TopRow::self);
  return rows;
}

}  // namespace

std::vector<TopRow> TopRowsBy(const FrameTree& tree, TopBy by) {
  std::vector<TopRow> rows;
  if (by == TopBy::kFunction || by == TopBy::kCode) {
    for (const LabelTotals& totals : TotalsByLabel(tree, LabelsFor(by))) {
      rows.push_back({RowOf(tree.labels[totals.label]), totals.self[kBefore].weight,
                      totals.total[kBefore].weight});
    }
    return rows;
  }
  std::map<std::string, uint64_t> weights;
  for (const FrameTree::Group& group : tree.groups) {
    weights[NameIn(tree, tree.contexts[group.context], by)] += group.measure.weight;
  }
  rows.reserve(weights.size());
  for (const auto& [name, weight] : weights) {
    rows.push_back({{.name = {name}, .is_function = false}, weight});
  }
  return HeaviestFirst(std::move(rows));
}

std::vector<TopRow> TopCallersOf(const FrameTree& tree, TopBy by, const std::string& key) {
  std::vector<bool> is_callee;
  is_callee.reserve(tree.labels.size());
  for (const Label& label : tree.labels) is_callee.push_back(TopRow{RowOf(label)}.key() == key);
  std::map<uint32_t, uint64_t> weights;
  for (const FrameTree::Group& group : tree.groups) {
    std::set<uint32_t> callers;
    bool calls_it = false;
    for (uint32_t node = group.site; node != 0; node = tree.ParentOf(node)) {
      const FrameTree::Frame& frame = tree.FrameAt(node);
      if (by == TopBy::kCode && frame.inlined) continue;
      const uint32_t label = frame.LabelBy(LabelsFor(by));
      if (std::exchange(calls_it, is_callee[label])) callers.insert(label);
    }
    for (const uint32_t caller : callers) weights[caller] += group.measure.weight;
  }
  std::vector<TopRow> rows;
  rows.reserve(weights.size());
  for (const auto& [label, weight] : weights) rows.push_back({RowOf(tree.labels[label]), weight});
  return HeaviestFirst(std::move(rows));
}

}  // namespace profd
