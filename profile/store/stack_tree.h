#pragma once

#include <absl/hash/hash.h>

#include <algorithm>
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
    if (callers < tree.size()) {
      const auto is_it = [&](uint32_t node) {
        return tree.CallersOf(node) == callers && tree.LeafOf(node) == leaf;
      };
      if (is_it(callers + 1)) return callers + 1;
      if (2 * branch_count_ >= branches_.size()) Grow();
      const auto hash = static_cast<uint32_t>(absl::HashOf(callers, leaf));
      size_t at = hash & (branches_.size() - 1);
      for (; branches_[at].node != 0; at = (at + 1) & (branches_.size() - 1)) {
        if (branches_[at].hash == hash && is_it(branches_[at].node)) return branches_[at].node;
      }
      branches_[at] = {hash, tree.size() + 1};
      ++branch_count_;
    }
    tree.leaves.push_back(leaf);
    tree.parents.push_back(callers);
    return tree.size();
  }

  void Reset() {
    branches_.assign(branches_.size(), {});
    branch_count_ = 0;
  }
  size_t bytes() const { return branches_.size() * sizeof(Branch); }

 private:
  // The tree has the key, so a lookup touches one small slot.
  struct Branch {
    uint32_t hash = 0;
    uint32_t node = 0;
  };

  void Grow() {
    const size_t size = std::max<size_t>(2 * branches_.size(), 16);
    for (const Branch& branch : std::exchange(branches_, std::vector<Branch>(size))) {
      if (branch.node == 0) continue;
      size_t at = branch.hash & (size - 1);
      while (branches_[at].node != 0) at = (at + 1) & (size - 1);
      branches_[at] = branch;
    }
  }

  std::vector<Branch> branches_;
  size_t branch_count_ = 0;
};

}  // namespace profd
