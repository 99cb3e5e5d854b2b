#pragma once

#include <cstdint>
#include <vector>

#include "profile/weight.h"

namespace profd {

// Turns a tree of links to parents, in which a parent's number is lower than its children's, into
// one that can be walked from the top. Node 0 is the root, so as a child or sibling 0 means none.
class WeightedTree {
 public:
  struct Node {
    // Of the whole subtree.
    Tally tally;
    uint32_t first_child = 0;
    uint32_t next_sibling = 0;
  };

  explicit WeightedTree(size_t size) : nodes_(size) {}

  void Add(uint32_t node, const Tally& tally) { nodes_[node].tally += tally; }

  // Call it once, after every Add. Subtrees without samples are left out.
  template <typename ParentOf>
  void Link(ParentOf parent_of) {
    for (uint32_t id = nodes_.size(); id-- > 1;) {
      if (nodes_[id].tally.count == 0) continue;
      Node& parent = nodes_[parent_of(id)];
      parent.tally += nodes_[id].tally;
      nodes_[id].next_sibling = parent.first_child;
      parent.first_child = id;
    }
  }

  const Node& operator[](uint32_t node) const { return nodes_[node]; }

 private:
  std::vector<Node> nodes_;
};

}  // namespace profd
