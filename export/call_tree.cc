#include "export/call_tree.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <utility>

#include "export/allocator_frames.h"
#include "export/trie_reader.h"

namespace profd {
namespace {

constexpr uint32_t kLongestCycle = 16;

}  // namespace

CallTree::CallTree(const Table& table, ExportOptions::Tree tree, uint64_t least_weight)
    : nodes_(1) {
  const v1::Trie& trie = table.trie(tree);
  const std::vector<uint32_t> parents = ParentsIn(trie);
  const std::vector<uint64_t> ending = EndingWeights(trie, parents);
  struct Move {
    uint32_t to = kRoot;
    // The first node of the cycle that the move completes for a second time, or the root.
    uint32_t cycle = kRoot;
  };
  absl::flat_hash_map<uint64_t, Move> moves;
  std::vector<uint32_t> node_of_row(parents.size());
  for (uint32_t row = 1; row < parents.size(); ++row) {
    const uint32_t parent = node_of_row[parents[row]];
    const uint32_t index = trie.index(row);
    const auto [entry, added] = moves.try_emplace(ChildKey(parent, index));
    Move& move = entry->second;
    if (added) {
      // Equal tags in a row are a VM tag and its exit frame, not a call.
      const uint32_t length = table.IsTag(index) ? 0 : CycleClosedBy(parent, index);
      if (length == 0) {
        move.to = nodes_.size();
        nodes_.push_back({.index = index, .parent = parent});
      } else {
        move.to = parent;
        for (uint32_t i = 1; i < length; ++i) move.to = nodes_[move.to].parent;
        move.cycle = move.to;
        for (uint32_t i = 1; i < length; ++i) move.cycle = nodes_[move.cycle].parent;
      }
    }
    node_of_row[row] = move.to;
    nodes_[move.to].self += ending[row];
    nodes_[move.cycle].repeated = std::max(nodes_[move.cycle].repeated, trie.weight(row));
  }
  if (tree == ExportOptions::Tree::kInclusive) EndAtSites(table);
  SumAndLink(least_weight);
}

void CallTree::EndAtSites(const Table& table) {
  const std::vector<bool> allocators = FindAllocators(table.profile());
  std::vector<bool> leads_to_site(nodes_.size());
  for (uint32_t id = nodes_.size(); id-- > 1;) {
    Node& node = nodes_[id];
    const uint32_t parent = nodes_[node.parent].index;
    const bool is_outermost =
        node.parent == kRoot || (table.IsTag(parent) && table.Name(parent) != "[Truncated]");
    const bool stays =
        leads_to_site[id] || !allocators[table.FunctionOf(node.index)] || is_outermost;
    if (stays) {
      leads_to_site[node.parent] = true;
    } else {
      nodes_[node.parent].self += std::exchange(node.self, 0);
    }
  }
}

// The length of the shortest cycle that `index` under `parent` would complete twice in a row, or 0.
uint32_t CallTree::CycleClosedBy(uint32_t parent, uint32_t index) const {
  std::array<uint32_t, 2 * kLongestCycle> recent = {index};
  uint32_t size = 1;
  for (uint32_t node = parent; node != kRoot && size < recent.size(); node = nodes_[node].parent) {
    recent[size++] = nodes_[node].index;
  }
  for (uint32_t length = 1; 2 * length <= size; ++length) {
    if (recent[length] == index &&
        std::equal(recent.begin(), recent.begin() + length, recent.begin() + length)) {
      return length;
    }
  }
  return 0;
}

void CallTree::SumAndLink(uint64_t least_weight) {
  // Children come after their parents.
  for (uint32_t id = nodes_.size(); id-- > 0;) {
    Node& node = nodes_[id];
    node.total += node.self;
    std::ranges::sort(node.children, {}, [&](uint32_t child) {
      return std::pair(~nodes_[child].total, nodes_[child].index);
    });
    if (id == kRoot) break;
    nodes_[node.parent].total += node.total;
    if (node.total >= std::max<uint64_t>(least_weight, 1))
      nodes_[node.parent].children.push_back(id);
  }
}

}  // namespace profd
