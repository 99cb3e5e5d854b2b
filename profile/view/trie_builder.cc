#include "profile/view/trie_builder.h"

#include <algorithm>
#include <span>
#include <vector>

#include "profile/view/paths.h"

namespace profd {
namespace {

constexpr uint32_t kNoSlot = UINT32_MAX;
constexpr size_t kMaxNodes = 1 << 26;

// Some samples, at one step of their paths.
struct Cursor {
  uint32_t step = 0;
  // The step's index in the table, kept here to spare a cache miss.
  uint32_t index = 0;
  Tally tally;
};

// Moves cursors from callers to callees, where paths part. Most steps have the next for their only
// child, so just the other ways to leave a step are listed.
class Inward {
 public:
  Inward(const Paths& paths, std::span<const ShownStacks::Group> groups)
      : paths_(paths), first_exits_(paths.steps.size()) {
    exits_.reserve(2 * groups.size() + 1);
    for (size_t i = 0; i < groups.size(); ++i) AddExit(paths.ends[i], 0, groups[i].tally);
    // Of all that pass the step.
    Tally tally;
    for (uint32_t step = paths.steps.size() - 1; step > 0; --step) {
      for (uint32_t at = first_exits_[step]; at != 0; at = exits_[at].next)
        tally += exits_[at].tally;
      const uint32_t parent = paths.steps[step].parent;
      if (parent != step - 1 && tally.count != 0) AddExit(parent, step, std::exchange(tally, {}));
    }
  }

  // Moves it on, if there is just one way to go.
  bool Follow(Cursor& cursor) const {
    if (first_exits_[cursor.step] != 0 || cursor.tally.count == 0) return false;
    cursor.index = paths_.steps[++cursor.step].index;
    return true;
  }

  void Advance(const Cursor& cursor, std::vector<Cursor>& next) const {
    const auto go_to = [&](uint32_t step, const Tally& tally) {
      next.push_back({step, paths_.steps[step].index, tally});
    };
    Tally rest = cursor.tally;
    for (uint32_t at = first_exits_[cursor.step]; at != 0; at = exits_[at].next) {
      rest -= exits_[at].tally;
      if (exits_[at].child != 0) go_to(exits_[at].child, exits_[at].tally);
    }
    if (rest.count != 0) go_to(cursor.step + 1, rest);
  }

 private:
  struct Exit {
    // 0 for samples that end here.
    uint32_t child = 0;
    uint32_t next = 0;
    Tally tally;
  };

  void AddExit(uint32_t step, uint32_t child, const Tally& tally) {
    exits_.push_back({child, std::exchange(first_exits_[step], exits_.size()), tally});
  }

  const Paths& paths_;
  // Lists, by step. 0 ends one.
  std::vector<uint32_t> first_exits_;
  std::vector<Exit> exits_ = std::vector<Exit>(1);
};

// Moves cursors from callees to callers, where paths join. Cursors that meet go on as one.
class Outward {
 public:
  Outward(const Paths& paths, std::span<const ShownStacks::Group> groups)
      : paths_(paths), groups_(groups), positions_(paths.steps.size()) {}

  bool Follow(Cursor& cursor) const {
    const uint32_t step = paths_.steps[cursor.step].parent;
    if (step == 0) return false;
    cursor.step = step;
    cursor.index = paths_.steps[step].index;
    return true;
  }

  void Advance(const Cursor& cursor, std::vector<Cursor>& next) {
    if (cursor.step != 0) return MoveTo(paths_.steps[cursor.step].parent, cursor.tally, next);
    for (size_t i = 0; i < groups_.size(); ++i) MoveTo(paths_.ends[i], groups_[i].tally, next);
  }

 private:
  void MoveTo(uint32_t step, const Tally& tally, std::vector<Cursor>& next) {
    if (step == 0) return;
    uint32_t& position = positions_[step];
    if (position < next.size() && next[position].step == step) {
      next[position].tally += tally;
    } else {
      position = next.size();
      next.push_back({step, paths_.steps[step].index, tally});
    }
  }

  const Paths& paths_;
  std::span<const ShownStacks::Group> groups_;
  // By step: where its cursor was last put. It is checked before use, so it is never cleared.
  std::vector<uint32_t> positions_;
};

// Builds a trie with no node objects and no hashing: it sorts the cursors one step at a time, as a
// radix sort does. That meets the nodes in pre-order, so each goes straight to the trie's columns.
class Merger {
 public:
  Merger(const Paths& paths, bool with_regions, size_t table_size, TrieEncoder& out)
      : paths_(paths), with_regions_(with_regions), out_(out), slots_(table_size, kNoSlot) {}

  // Asks for the column of exclusive weights.
  void WeighLeaves(std::span<const ShownStacks::Group> groups) {
    leaf_weights_.resize(paths_.steps.size());
    for (size_t i = 0; i < groups.size(); ++i)
      leaf_weights_[paths_.leaves[i]] += groups[i].tally.weight;
  }

  template <typename Direction>
  absl::Status Merge(Direction&& direction, const Tally& all) {
    next_ = {{0, paths_.steps[0].index, all}};
    QueueChildren();
    while (!pending_.empty()) {
      if (nodes_ >= kMaxNodes) {
        return absl::ResourceExhaustedError(
            "the profile has too many different stacks for one tree. Ask for fewer with --last or "
            "a filter");
      }
      const Bucket node = pending_.back();
      pending_.pop_back();
      const std::span<Cursor> cursors = std::span(cursors_).last(node.size);
      WriteNode(node.index, node.tally, cursors);
      if (node.size == 1) WriteChain(direction, cursors[0]);
      next_.clear();
      for (const Cursor& cursor : cursors) direction.Advance(cursor, next_);
      cursors_.erase(cursors_.end() - node.size, cursors_.end());
      out_.Add(v1::Trie::kChildCountFieldNumber, QueueChildren());
    }
    out_.Flush();
    return {};
  }

 private:
  // The cursors that have one index, or that came from one region.
  struct Bucket {
    uint32_t index = 0;
    uint32_t size = 0;
    Tally tally;

    bool operator<(const Bucket& other) const {
      return tally.weight != other.tally.weight ? tally.weight > other.tally.weight
                                                : index < other.index;
    }
  };

  // The caller clears the slots that this takes.
  void Count(uint32_t index, const Tally& tally, std::vector<Bucket>& buckets) {
    if (slots_[index] == kNoSlot) {
      slots_[index] = buckets.size();
      buckets.push_back({.index = index});
    }
    ++buckets[slots_[index]].size;
    buckets[slots_[index]].tally += tally;
  }

  // All but its number of children.
  void WriteNode(uint32_t index, const Tally& tally, std::span<const Cursor> cursors) {
    ++nodes_;
    out_.Add(v1::Trie::kIndexFieldNumber, index);
    out_.Add(v1::Trie::kCountFieldNumber, tally.count);
    out_.Add(v1::Trie::kWeightFieldNumber, tally.weight);
    if (with_regions_) WriteRegions(cursors);
    if (!leaf_weights_.empty()) WriteLeafWeight(cursors);
  }

  // Most nodes lie on chains that no other path joins or leaves. They need no sorting, and have the
  // same counts. The last one's number of children is left to the caller.
  template <typename Direction>
  void WriteChain(const Direction& direction, Cursor& cursor) {
    size_t length = 0;
    for (; direction.Follow(cursor); ++length) {
      out_.Add(v1::Trie::kIndexFieldNumber, cursor.index);
      if (with_regions_) out_.Add(v1::Trie::kCodeIndexFieldNumber, paths_.steps[cursor.step].code);
      if (!leaf_weights_.empty()) WriteLeafWeight({&cursor, 1});
    }
    if (length == 0) return;
    nodes_ += length;
    out_.AddRun(v1::Trie::kChildCountFieldNumber, 1, length);
    out_.AddRun(v1::Trie::kCountFieldNumber, cursor.tally.count, length);
    out_.AddRun(v1::Trie::kWeightFieldNumber, cursor.tally.weight, length);
    if (!with_regions_) return;
    out_.AddRun(v1::Trie::kCodeCountFieldNumber, 1, length);
    out_.AddRun(v1::Trie::kCodeTicksFieldNumber, cursor.tally.count, length);
    out_.AddRun(v1::Trie::kCodeWeightFieldNumber, cursor.tally.weight, length);
  }

  void WriteLeafWeight(std::span<const Cursor> cursors) {
    uint64_t weight = 0;
    for (const Cursor& cursor : cursors) weight += leaf_weights_[cursor.step];
    out_.Add(v1::Trie::kExclusiveWeightFieldNumber, weight);
  }

  void WriteRegions(std::span<const Cursor> cursors) {
    if (cursors.size() == 1) {
      out_.Add(v1::Trie::kCodeCountFieldNumber, 1);
      return WriteRegion(paths_.steps[cursors[0].step].code, cursors[0].tally);
    }
    regions_.clear();
    for (const Cursor& cursor : cursors)
      Count(paths_.steps[cursor.step].code, cursor.tally, regions_);
    std::sort(regions_.begin(), regions_.end());
    out_.Add(v1::Trie::kCodeCountFieldNumber, regions_.size());
    for (const Bucket& region : regions_) {
      slots_[region.index] = kNoSlot;
      WriteRegion(region.index, region.tally);
    }
  }

  void WriteRegion(uint32_t code, const Tally& tally) {
    out_.Add(v1::Trie::kCodeIndexFieldNumber, code);
    out_.Add(v1::Trie::kCodeTicksFieldNumber, tally.count);
    out_.Add(v1::Trie::kCodeWeightFieldNumber, tally.weight);
  }

  // Makes nodes of next_, with the heaviest on top, and returns how many.
  uint32_t QueueChildren() {
    if (next_.size() == 1) {
      cursors_.push_back(next_[0]);
      pending_.push_back({next_[0].index, 1, next_[0].tally});
      return 1;
    }
    const size_t first_child = pending_.size();
    for (const Cursor& cursor : next_) Count(cursor.index, cursor.tally, pending_);
    const std::span<Bucket> children = std::span(pending_).subspan(first_child);
    std::sort(children.rbegin(), children.rend());
    uint32_t end = cursors_.size();
    for (const Bucket& child : children) slots_[child.index] = std::exchange(end, end + child.size);
    cursors_.resize(end);
    for (const Cursor& cursor : next_) cursors_[slots_[cursor.index]++] = cursor;
    for (const Bucket& child : children) slots_[child.index] = kNoSlot;
    return children.size();
  }

  const Paths& paths_;
  bool with_regions_;
  TrieEncoder& out_;
  size_t nodes_ = 0;
  // By step, or empty.
  std::vector<uint64_t> leaf_weights_;
  // Two stacks: the nodes that are yet to be written, and their cursors in the same order.
  std::vector<Bucket> pending_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor> next_;
  std::vector<Bucket> regions_;
  // By table index: a position in one of the above, while one node is split up.
  std::vector<uint32_t> slots_;
};

}  // namespace

absl::Status BuildTrie(const v1::Profile& profile, const ShownStacks& stacks,
                       v1::Shape::TrieKind kind, TrieEncoder::Sink sink) {
  const Paths paths = TracePaths(stacks, kind);
  Tally all;
  for (const ShownStacks::Group& group : stacks.groups()) all += group.tally;
  const size_t table_size = std::max(profile.codes_size(), profile.functions_size());
  const bool is_full = profile.header().shape().detail() == v1::Shape::FULL;
  TrieEncoder encoder(sink);
  Merger merger(paths, IsByFunction(kind) && is_full, table_size, encoder);
  if (IsAllocation(profile.header())) merger.WeighLeaves(stacks.groups());
  return IsInclusive(kind) ? merger.Merge(Inward(paths, stacks.groups()), all)
                           : merger.Merge(Outward(paths, stacks.groups()), all);
}

}  // namespace profd
