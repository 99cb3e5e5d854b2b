#include "profile/store/stack_tree.h"

#include <absl/numeric/int128.h>

#include <random>

namespace profd {
namespace {

uint64_t Mix(uint64_t value) {
  const absl::uint128 product = absl::uint128(value) * 0x9e3779b97f4a7c15;
  return absl::Uint128Low64(product) ^ absl::Uint128High64(product);
}

// Random, so that a target cannot choose addresses that collide.
uint64_t Seed() {
  static const uint64_t kSeed = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random();
  }();
  return kSeed;
}

}  // namespace

uint32_t StackInterner::Intern(StackTree& tree, uint64_t root,
                               std::span<const StoredFrame> frames) {
  const size_t leaf_depth = frames.size();
  const auto node_at = [&](size_t depth) {
    return StackTree::NodeFor(depth == 0 ? root : frames[leaf_depth - depth].bits());
  };
  // A stack's hash is a sum over its frames, so that of its callers is one subtraction away.
  const auto term = [seed = Seed()](uint64_t frame, size_t depth) {
    return Mix(Mix(frame ^ seed) + depth);
  };
  uint64_t hash = term(node_at(0), 0);
  for (size_t depth = 1; depth <= leaf_depth; ++depth) hash += term(node_at(depth), depth);

  // The longest part that is in the tree: its number, its count of nodes, and its hash.
  std::vector<uint64_t>& words = tree.words_;
  uint32_t stack = 0;
  size_t known = leaf_depth + 1;
  for (; known > 0; --known) {
    const uint64_t node = node_at(known - 1);
    if (const auto branch = branches_.find(hash);
        branch != branches_.end() && tree.LeafOf(branch->second).bits() == node) {
      stack = branch->second;
      break;
    }
    hash -= term(node, known - 1);
  }
  for (;
       stack != 0 && known <= leaf_depth && stack < words.size() && words[stack] == node_at(known);
       ++known) {
    hash += term(words[stack++], known);
  }
  if (known > leaf_depth) return stack;

  ReserveMore(words, leaf_depth - known + 2);
  if (stack == 0 || stack != words.size()) {
    words.push_back(StackTree::kLink | stack);
    branches_[hash + term(node_at(known), known)] = words.size() + 1;
  }
  for (; known <= leaf_depth; ++known) words.push_back(node_at(known));
  return words.size();
}

void StackInterner::Reset(StackTree& tree) {
  tree.words_.clear();
  branches_.erase(branches_.begin(), branches_.end());
}

}  // namespace profd
