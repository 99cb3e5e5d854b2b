#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace profd {

// Stacks that share their outer frames, as a tree. A stack's number is that of its leaf's node,
// from 1; 0 is the empty stack. A node is always numbered above its callers.
struct StackTree {
  std::vector<uint64_t> leaves;
  std::vector<uint32_t> parents;

  uint64_t LeafOf(uint32_t stack) const { return leaves[stack - 1]; }
  uint32_t CallersOf(uint32_t stack) const { return parents[stack - 1]; }
  uint32_t size() const { return leaves.size(); }
};

// Adds stacks to a tree, each once.
//
// The new frames of a stack get consecutive numbers, so a node's first child is usually the next
// node. Only the other children are hashed: one entry for each distinct stack at most, where a
// table of all nodes would cost a cache miss for each frame.
class StackInterner {
 public:
  uint32_t Push(StackTree& tree, uint32_t callers, uint64_t leaf) {
    const uint32_t next = callers + 1;
    if (callers < tree.size()) {
      if (tree.CallersOf(next) == callers && tree.LeafOf(next) == leaf) return next;
      const auto [branch, is_new] = branches_.try_emplace({callers, leaf}, tree.size() + 1);
      if (!is_new) return branch->second;
    }
    tree.leaves.push_back(leaf);
    tree.parents.push_back(callers);
    return tree.size();
  }

  void Reset() { branches_.clear(); }
  size_t bytes() const { return branches_.capacity() * sizeof(decltype(branches_)::value_type); }

 private:
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, uint32_t> branches_;
};

}  // namespace profd
