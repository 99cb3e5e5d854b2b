#pragma once

#include <cstdint>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// Each node's parent, by row. The root is its own.
inline std::vector<uint32_t> ParentsIn(const v1::Trie& trie) {
  std::vector<uint32_t> parents(trie.index_size());
  // A node appears here once for each child that is still to come.
  std::vector<uint32_t> awaiting;
  for (uint32_t node = 0; node < parents.size(); ++node) {
    if (!awaiting.empty()) {
      parents[node] = awaiting.back();
      awaiting.pop_back();
    }
    awaiting.insert(awaiting.end(), trie.child_count(static_cast<int>(node)), node);
  }
  return parents;
}

// The weight of the samples whose paths end at each node.
inline std::vector<uint64_t> EndingWeights(const v1::Trie& trie,
                                           const std::vector<uint32_t>& parents) {
  std::vector<uint64_t> weights(trie.weight().begin(), trie.weight().end());
  for (int node = 1; node < trie.weight_size(); ++node) weights[parents[node]] -= trie.weight(node);
  return weights;
}

// A hash key for the child of `parent` that has `label`.
constexpr uint64_t ChildKey(uint32_t parent, uint32_t label) {
  return uint64_t{parent} << 32 | label;
}

}  // namespace profd
