#pragma once

#include <cstdint>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// Calls `visit(node, value of its parent)` in pre-order, for all but the root, whose value is 0. It
// returns the node's own.
template <typename Visit>
void Descend(const v1::Trie& trie, Visit visit) {
  if (trie.index().empty()) return;
  // A node's value appears here once for each child that is still to come.
  std::vector<uint32_t> awaiting(trie.child_count(0));
  for (int node = 1; node < trie.index_size(); ++node) {
    const uint32_t value = awaiting.back() = visit(node, awaiting.back());
    if (const uint32_t children = trie.child_count(node); children != 1) {
      awaiting.resize(awaiting.size() - 1 + children, value);
    }
  }
}

}  // namespace profd
