#include "export/report/report_tree.h"

#include <algorithm>
#include <array>
#include <utility>

#include "export/frames/allocator_frames.h"
#include "export/frames/trie_reader.h"
#include "profile/stack_table.h"

namespace profd {
namespace {

constexpr uint32_t kLongestCycle = 16;

}  // namespace

ReportTree::ReportTree(const Table& table, ExportOptions::Tree tree, uint64_t least_weight) {
  const v1::Trie& trie = table.trie(tree);
  nodes_.push_back({.self = trie.weight().empty() ? 0 : trie.weight(0)});
  v1::Stacks paths;
  StackTable numbers(paths);
  Descend(trie, [&](uint32_t row, uint32_t parent) {
    const uint32_t index = trie.index(row);
    const uint32_t id = numbers.Push(parent, index);
    if (id == nodes_.size()) {
      nodes_.push_back({.index = index, .parent = parent});
      // Equal tags in a row are a VM tag and its exit frame, not a call.
      const uint32_t length = table.IsTag(index) ? 0 : CycleClosedBy(id);
      nodes_[id].shown_as = Ancestor(id, length);
      if (length != 0) nodes_[id].cycle = Ancestor(id, 2 * length - 1);
    }
    const Node& node = nodes_[id];
    nodes_[parent].self -= trie.weight(row);
    nodes_[node.shown_as].self += trie.weight(row);
    nodes_[node.cycle].repeated = std::max(nodes_[node.cycle].repeated, trie.weight(row));
    return node.shown_as;
  });
  if (tree == ExportOptions::Tree::kInclusive) EndAtSites(table);
  SumAndLink(least_weight);
}

void ReportTree::EndAtSites(const Table& table) {
  const std::vector<bool> allocators = FindAllocators(table.profile());
  std::vector<bool> leads_to_site(nodes_.size());
  for (uint32_t id = nodes_.size(); id-- > 1;) {
    Node& node = nodes_[id];
    if (node.shown_as != id) continue;
    const uint32_t parent = node.parent;
    const uint32_t caller = nodes_[parent].index;
    const bool is_outermost =
        parent == kRoot || (table.IsTag(caller) && table.Name(caller) != "[Truncated]");
    const bool stays =
        leads_to_site[id] || !allocators[table.FunctionOf(node.index)] || is_outermost;
    if (stays) {
      leads_to_site[parent] = true;
    } else {
      nodes_[parent].self += std::exchange(node.self, 0);
    }
  }
}

uint32_t ReportTree::Ancestor(uint32_t node, uint32_t levels) const {
  for (; levels > 0; --levels) node = nodes_[node].parent;
  return node;
}

// The length of the shortest cycle that the node completes twice in a row, or 0.
uint32_t ReportTree::CycleClosedBy(uint32_t node) const {
  std::array<uint32_t, 2 * kLongestCycle> recent{};
  uint32_t size = 0;
  for (; node != kRoot && size < recent.size(); node = nodes_[node].parent) {
    recent[size++] = nodes_[node].index;
  }
  for (uint32_t length = 1; 2 * length <= size; ++length) {
    if (recent[length] == recent[0] &&
        std::equal(recent.begin(), recent.begin() + length, recent.begin() + length)) {
      return length;
    }
  }
  return 0;
}

void ReportTree::SumAndLink(uint64_t least_weight) {
  // Children come after their parents.
  for (uint32_t id = nodes_.size(); id-- > 0;) {
    Node& node = nodes_[id];
    node.total += node.self;
    std::ranges::sort(node.children, {}, [&](uint32_t child) {
      return std::pair(~nodes_[child].total, nodes_[child].index);
    });
    if (id == kRoot) break;
    Node& parent = nodes_[node.parent];
    parent.total += node.total;
    if (node.total >= std::max<uint64_t>(least_weight, 1)) parent.children.push_back(id);
  }
}

}  // namespace profd
