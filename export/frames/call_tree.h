#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

namespace profd {

// A hash key for the child of `parent` that has `frame`.
constexpr uint64_t ChildKey(uint32_t parent, uint32_t frame) {
  return uint64_t{parent} << 32 | frame;
}

// Merges call paths by their common starts. A frame is any number that the user of the tree picks.
// Node 0 is the root. Nodes are numbered as they are added, so parents come before their children,
// and what a user knows of each node can be kept in a vector beside the tree.
class CallTree {
 public:
  struct Node {
    uint32_t frame = 0;
    uint32_t parent = 0;
  };

  CallTree() : CallTree(0) {}
  explicit CallTree(uint32_t root_frame) : nodes_{{.frame = root_frame}} {}

  // Adds the child unless it exists.
  uint32_t Child(uint32_t parent, uint32_t frame) {
    // Most nodes directly follow their parent, and need no entry in the map.
    uint32_t child = parent + 1;
    if (child < size() && (nodes_[child].parent != parent || nodes_[child].frame != frame)) {
      child = distant_children_.try_emplace(ChildKey(parent, frame), size()).first->second;
    }
    if (child == size()) nodes_.push_back({frame, parent});
    return child;
  }

  uint32_t size() const { return nodes_.size(); }
  const Node& operator[](uint32_t node) const { return nodes_[node]; }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  std::vector<Node> nodes_;
  absl::flat_hash_map<uint64_t, uint32_t> distant_children_;
};

}  // namespace profd
