#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "profile/paths.h"
#include "proto/profile.pb.h"

namespace profd {

// Builds tries with no node objects and no hashing. It lays all paths end to end, and then sorts
// them one step at a time, as a radix sort does. That meets the nodes in pre-order, so each goes
// straight to the trie's columns. The buffers are reused from one trie to the next.
class TrieBuilder {
 public:
  TrieBuilder(const v1::Profile& profile, std::span<const SampleGroup> groups, Paths& paths);

  // RESOURCE_EXHAUSTED if the paths are too long in all for the profile message.
  absl::Status Build(v1::Shape::TrieKind kind, v1::Trie& trie);

 private:
  // What is left of one group's path, as positions in steps_.
  struct Cursor {
    uint32_t next = 0;
    uint32_t end = 0;
    Tally tally;
  };

  // A node that is yet to be written: the cursors whose next step it is.
  struct Node {
    uint32_t index = 0;
    uint32_t first = 0;
    uint32_t size = 0;
    Tally tally;
  };

  absl::Status LayOutPaths(v1::Shape::TrieKind kind);
  uint32_t SharedSteps(std::span<const Cursor> cursors) const;
  void WriteChain(std::span<const Step> steps, const Tally& tally, v1::Trie& trie) const;
  void WriteNodeOfManyRegions(const Node& node, v1::Trie& trie);
  uint32_t QueueChildren(const Node& node);

  std::span<const SampleGroup> groups_;
  Paths& paths_;
  bool by_function_ = false;
  std::vector<Step> steps_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor> unsorted_;
  // A stack, with the next node to write on top.
  std::vector<Node> pending_;
  std::vector<Node> regions_;
  // By table index: its position in pending_ or regions_ while one node is split up.
  std::vector<uint32_t> slots_;
};

}  // namespace profd
