#pragma once

#include <cstdint>
#include <vector>

#include "export/frames/table.h"
#include "export/options.h"

namespace profd {

// A trie made fit to read: a function, or a cycle of functions, that repeats back to back appears
// once, so that a recursive program's time is not scattered over every depth. Each parent and child
// are still a real caller and callee. In an inclusive tree of allocations, a path ends at the
// function that asked for the memory.
class ReportTree {
 public:
  struct Node {
    // In the table.
    uint32_t index = 0;
    uint32_t parent = 0;
    // A node that completes a cycle for the second time weighs nothing. It is shown as the one
    // that completed it first, and `cycle` is where that began. Otherwise: itself, and the root.
    uint32_t shown_as = 0;
    uint32_t cycle = 0;
    uint64_t total = 0;
    // Of the paths that end here.
    uint64_t self = 0;
    // The weight of the heaviest repeat of a cycle that starts here.
    uint64_t repeated = 0;
    // Heaviest first.
    std::vector<uint32_t> children;
  };

  static constexpr uint32_t kRoot = 0;

  // Nodes lighter than `least_weight` are not listed as children.
  ReportTree(const Table& table, ExportOptions::Tree tree, uint64_t least_weight);

  const Node& operator[](uint32_t node) const { return nodes_[node]; }

 private:
  uint32_t Ancestor(uint32_t node, uint32_t levels) const;
  uint32_t CycleClosedBy(uint32_t node) const;
  void EndAtSites(const Table& table);
  void SumAndLink(uint64_t least_weight);

  std::vector<Node> nodes_;
};

}  // namespace profd
