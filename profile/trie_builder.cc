#include "profile/trie_builder.h"

#include <algorithm>

namespace profd {
namespace {

constexpr uint32_t kNoSlot = UINT32_MAX;

// 2 GiB of paths.
constexpr size_t kMostSteps = size_t{1} << 28;

template <typename Value>
void Repeat(google::protobuf::RepeatedField<Value>* column, size_t times,
            std::type_identity_t<Value> value) {
  std::fill_n(column->AddNAlreadyReserved(times), times, value);
}

// Pages that are never written cost nothing, so reserving the most that can come beats growing.
void Reserve(int rows, bool by_function, v1::Trie& trie) {
  trie.mutable_index()->Reserve(rows);
  trie.mutable_child_count()->Reserve(rows);
  trie.mutable_count()->Reserve(rows);
  trie.mutable_weight()->Reserve(rows);
  if (!by_function) return;
  trie.mutable_code_count()->Reserve(rows);
  trie.mutable_code_index()->Reserve(rows);
  trie.mutable_code_ticks()->Reserve(rows);
  trie.mutable_code_weight()->Reserve(rows);
}

template <typename Node>
bool ComesFirst(const Node& a, const Node& b) {
  return a.tally.weight != b.tally.weight ? a.tally.weight > b.tally.weight : a.index < b.index;
}

}  // namespace

TrieBuilder::TrieBuilder(const v1::Profile& profile, std::span<const SampleGroup> groups,
                         Paths& paths)
    : groups_(groups),
      paths_(paths),
      slots_(std::max(profile.codes_size(), profile.functions_size()), kNoSlot) {}

absl::Status TrieBuilder::Build(v1::Shape::TrieKind kind, v1::Trie& trie) {
  by_function_ = IsByFunction(kind);
  RETURN_IF_ERROR(LayOutPaths(kind));
  Reserve(steps_.size() + 1, by_function_, trie);

  Node root{.size = static_cast<uint32_t>(cursors_.size())};
  for (const Cursor& cursor : cursors_) root.tally += cursor.tally;
  const Step root_step = paths_.TagStep(Tags::kRoot, by_function_);
  WriteChain({&root_step, 1}, root.tally, trie);
  trie.set_child_count(0, QueueChildren(root));

  while (!pending_.empty()) {
    const Node node = pending_.back();
    pending_.pop_back();
    const std::span<Cursor> cursors(&cursors_[node.first], node.size);
    const uint32_t shared = SharedSteps(cursors);
    if (shared == 0) {
      WriteNodeOfManyRegions(node, trie);
    } else {
      WriteChain({&steps_[cursors[0].next], shared}, node.tally, trie);
    }
    for (Cursor& cursor : cursors) cursor.next += std::max(shared, 1U);
    trie.set_child_count(trie.child_count_size() - 1, QueueChildren(node));
  }
  return {};
}

absl::Status TrieBuilder::LayOutPaths(v1::Shape::TrieKind kind) {
  const uint64_t most_steps = paths_.MostSteps(groups_, by_function_);
  if (most_steps > kMostSteps) {
    return absl::ResourceExhaustedError(
        "the profile has too many different stacks for one tree. Ask for fewer with --last or a "
        "filter");
  }
  steps_.clear();
  steps_.reserve(most_steps);
  cursors_.clear();
  for (const SampleGroup& group : groups_) {
    const uint32_t start = steps_.size();
    paths_.Append(group, kind, steps_);
    cursors_.push_back({start, static_cast<uint32_t>(steps_.size()), group.tally});
  }
  return {};
}

// Most nodes have one child, so whole runs of them are found in one pass and written at once.
uint32_t TrieBuilder::SharedSteps(std::span<const Cursor> cursors) const {
  const Step* model = &steps_[cursors[0].next];
  uint32_t shared = cursors[0].end - cursors[0].next;
  for (size_t i = 1; i < cursors.size() && shared > 0; ++i) {
    const Step* steps = steps_.data();
    shared = std::mismatch(model, model + shared, steps + cursors[i].next, steps + cursors[i].end)
                 .first -
             model;
  }
  return shared;
}

void TrieBuilder::WriteChain(std::span<const Step> steps, const Tally& tally,
                             v1::Trie& trie) const {
  std::ranges::transform(steps, trie.mutable_index()->AddNAlreadyReserved(steps.size()),
                         &Step::index);
  Repeat(trie.mutable_child_count(), steps.size(), 1);
  Repeat(trie.mutable_count(), steps.size(), tally.count);
  Repeat(trie.mutable_weight(), steps.size(), tally.weight);
  if (!by_function_) return;
  std::ranges::transform(steps, trie.mutable_code_index()->AddNAlreadyReserved(steps.size()),
                         &Step::code);
  Repeat(trie.mutable_code_count(), steps.size(), 1);
  Repeat(trie.mutable_code_ticks(), steps.size(), tally.count);
  Repeat(trie.mutable_code_weight(), steps.size(), tally.weight);
}

void TrieBuilder::WriteNodeOfManyRegions(const Node& node, v1::Trie& trie) {
  regions_.clear();
  for (const Cursor& cursor : std::span(&cursors_[node.first], node.size)) {
    const uint32_t code = steps_[cursor.next].code;
    if (slots_[code] == kNoSlot) {
      slots_[code] = regions_.size();
      regions_.push_back({.index = code});
    }
    regions_[slots_[code]].tally += cursor.tally;
  }
  std::ranges::sort(regions_, ComesFirst<Node>);
  trie.add_index(node.index);
  trie.add_child_count(0);
  trie.add_count(node.tally.count);
  trie.add_weight(node.tally.weight);
  trie.add_code_count(regions_.size());
  for (const Node& region : regions_) {
    slots_[region.index] = kNoSlot;
    trie.add_code_index(region.index);
    trie.add_code_ticks(region.tally.count);
    trie.add_code_weight(region.tally.weight);
  }
}

// Sorts the node's cursors by their next step, and drops those that have ended.
uint32_t TrieBuilder::QueueChildren(const Node& node) {
  const size_t first_child = pending_.size();
  unsorted_.clear();
  for (const Cursor& cursor : std::span(cursors_).subspan(node.first, node.size)) {
    if (cursor.next == cursor.end) continue;
    unsorted_.push_back(cursor);
    const uint32_t index = steps_[cursor.next].index;
    if (slots_[index] == kNoSlot) {
      slots_[index] = pending_.size();
      pending_.push_back({.index = index});
    }
    Node& child = pending_[slots_[index]];
    ++child.size;
    child.tally += cursor.tally;
  }
  const std::span<Node> children = std::span(pending_).subspan(first_child);
  uint32_t end = node.first;
  for (Node& child : children) child.first = end += child.size;
  for (const Cursor& cursor : unsorted_) {
    cursors_[--pending_[slots_[steps_[cursor.next].index]].first] = cursor;
  }
  for (const Node& child : children) slots_[child.index] = kNoSlot;
  std::sort(children.rbegin(), children.rend(), ComesFirst<Node>);
  return children.size();
}

}  // namespace profd
