#pragma once

#include <cstdint>
#include <vector>

#include "profile/view/shown_stacks.h"
#include "proto/profile.pb.h"

namespace profd {

constexpr bool IsInclusive(v1::Shape::TrieKind kind) {
  return kind == v1::Shape::INCLUSIVE_FUNCTION || kind == v1::Shape::INCLUSIVE_CODE;
}

constexpr bool IsByFunction(v1::Shape::TrieKind kind) {
  return kind == v1::Shape::INCLUSIVE_FUNCTION || kind == v1::Shape::EXCLUSIVE_FUNCTION;
}

// The path of every group of samples through one trie, as a tree that shares callers as the stacks
// do. An inclusive path runs from step 0 to the group's end, and an exclusive one runs back from
// there. Siblings may still be alike: merging those makes the trie.
struct Paths {
  struct Step {
    // In the trie's table.
    uint32_t index = 0;
    // The region that it came from.
    uint32_t code = 0;
    // Always an earlier step. Step 0 is the tag Root.
    uint32_t parent = 0;
  };

  std::vector<Step> steps;
  // Both by group. Only the groups whose leaf frame it is pass a leaf on an exclusive path.
  std::vector<uint32_t> ends;
  std::vector<uint32_t> leaves;
};

Paths TracePaths(const ShownStacks& stacks, v1::Shape::TrieKind kind);

}  // namespace profd
