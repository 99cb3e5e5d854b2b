#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "profile/store/stored_frame.h"

namespace profd {

// Makes room in smaller steps than push_back would, since spare room counts against the buffer.
template <typename Element>
void ReserveMore(std::vector<Element>& list, size_t more) {
  if (list.size() + more > list.capacity()) list.reserve(list.size() * 5 / 4 + more + 16);
}

// Stacks that share their outer frames, as a tree. A stack's number is that of its leaf's node,
// from 1; 0 is the empty stack. A node is always numbered above its callers.
//
// A node is one word, and its caller is the word before. Only where a branch leaves the tree does
// that word instead hold the caller's number, marked as no address can be.
class StackTree {
 public:
  StoredFrame LeafOf(uint32_t stack) const { return words_[stack - 1]; }
  uint32_t CallersOf(uint32_t stack) const {
    return IsLink(words_[stack - 2]) ? static_cast<uint32_t>(words_[stack - 2]) : stack - 1;
  }
  // No stack has a higher number.
  uint32_t size() const { return words_.size(); }

  size_t bytes() const { return words_.size() * sizeof(uint64_t); }
  size_t reserved_bytes() const { return words_.capacity() * sizeof(uint64_t); }

 private:
  friend class StackInterner;

  static constexpr uint64_t kLink = uint64_t{2} << 62;

  static bool IsLink(uint64_t word) { return word >> 62 == kLink >> 62; }
  // The same for every canonical address.
  static uint64_t NodeFor(uint64_t frame) { return frame | (frame & kLink) >> 1; }

  std::vector<uint64_t> words_;
};

// Adds stacks to one tree, each once.
//
// Only the first node of each branch is indexed, by a 64-bit hash of its whole stack. So a search
// goes from the leaf outwards through one small table, and reads the tree in one place, where a
// search from the root would miss the cache at every fork.
class StackInterner {
 public:
  // `frames` has the leaf first. `root` becomes the outermost node.
  uint32_t Intern(StackTree& tree, uint64_t root, std::span<const StoredFrame> frames);

  // Empties the tree too. Both keep their memory.
  void Reset(StackTree& tree);
  size_t bytes() const { return branches_.capacity() * (sizeof(Branches::value_type) + 1); }

 private:
  using Branches = absl::flat_hash_map<uint64_t, uint32_t, std::identity>;

  Branches branches_;
};

}  // namespace profd
