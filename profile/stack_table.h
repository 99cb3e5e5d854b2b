#pragma once

#include <absl/hash/hash.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// Merges stacks into one tree, frame by frame, each stack once. They are numbered from 1 as they
// are added, so what a user knows of each can be kept in a vector beside the tree. A location is
// any number that the user picks.
//
// The new frames of a stack get consecutive numbers, so a row's first callee is usually the next
// row. Only the others are hashed: one entry for each distinct stack at most, where a table of all
// rows would cost a cache miss for each frame.
class StackTable {
 public:
  // `stacks` must be empty, and outlive it.
  explicit StackTable(v1::Stacks& stacks)
      : locations_(*stacks.mutable_location()), callers_(*stacks.mutable_callers()) {}

  void Reserve(size_t rows) {
    locations_.Reserve(rows);
    callers_.Reserve(rows);
  }

  // Returns the number of the stack that has `location` on top of `callers`.
  uint32_t Push(uint32_t callers, uint32_t location) {
    const uint32_t size = callers_.size();
    if (callers < size) {
      const auto is_it = [&](uint32_t stack) {
        return callers_[stack - 1] == callers && locations_[stack - 1] == location;
      };
      if (is_it(callers + 1)) return callers + 1;
      if (2 * branch_count_ >= branches_.size()) Grow();
      const auto hash = static_cast<uint32_t>(absl::HashOf(uint64_t{callers} << 32 | location));
      size_t at = hash & (branches_.size() - 1);
      for (; branches_[at].stack != 0; at = (at + 1) & (branches_.size() - 1)) {
        if (branches_[at].hash == hash && is_it(branches_[at].stack)) return branches_[at].stack;
      }
      branches_[at] = {hash, size + 1};
      ++branch_count_;
    }
    locations_.Add(location);
    callers_.Add(callers);
    return size + 1;
  }

 private:
  // The columns have the key, so a lookup touches one small slot.
  struct Branch {
    uint32_t hash = 0;
    uint32_t stack = 0;
  };

  void Grow() {
    const size_t size = std::max<size_t>(2 * branches_.size(), 16);
    for (const Branch& branch : std::exchange(branches_, std::vector<Branch>(size))) {
      if (branch.stack == 0) continue;
      size_t at = branch.hash & (size - 1);
      while (branches_[at].stack != 0) at = (at + 1) & (size - 1);
      branches_[at] = branch;
    }
  }

  google::protobuf::RepeatedField<uint32_t>& locations_;
  google::protobuf::RepeatedField<uint32_t>& callers_;
  std::vector<Branch> branches_;
  size_t branch_count_ = 0;
};

}  // namespace profd
