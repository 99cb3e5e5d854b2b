#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "export/formats/writers.h"
#include "export/frames/table.h"
#include "export/frames/trie_reader.h"
#include "profile/weight.h"

namespace profd {
namespace {

constexpr size_t kPieceBytes = size_t{128} << 10;

struct Labels {
  std::vector<std::string> texts;
  // By table index: the first entry that has the same text.
  std::vector<uint32_t> first_alike;
  // By table index: whether another entry has the same text.
  std::vector<bool> is_shared;
};

Labels LabelsOf(const Table& table) {
  Labels labels{.is_shared = std::vector<bool>(table.size())};
  absl::flat_hash_map<std::string_view, uint32_t> first_with_text(table.size());
  labels.texts.reserve(table.size());
  for (uint32_t index = 0; index < table.size(); ++index) {
    std::string& text =
        labels.texts.emplace_back(table.Name(index).empty() ? "_" : Printable(table.Name(index)));
    std::ranges::replace(text, ';', '_');
    const uint32_t first = first_with_text.try_emplace(text, index).first->second;
    labels.first_alike.push_back(first);
    if (first != index) labels.is_shared[first] = labels.is_shared[index] = true;
  }
  return labels;
}

// The weight of the samples that end at a node, for those nodes that have any.
using Endings = std::vector<std::pair<uint32_t, uint64_t>>;

// Backwards, a node comes just after its children, so this keeps nothing for each node.
Endings EndingsIn(const v1::Trie& trie) {
  Endings endings;
  std::vector<uint64_t> weights;
  for (int node = trie.index_size() - 1; node > 0; --node) {
    uint64_t weight = trie.weight(node);
    for (uint32_t child = 0; child < trie.child_count(node); ++child, weights.pop_back()) {
      weight -= weights.back();
    }
    weights.push_back(trie.weight(node));
    if (weight != 0) endings.emplace_back(node, weight);
  }
  std::ranges::reverse(endings);
  return endings;
}

// From a parent and an entry of `first_alike` to the first such child.
using ChildrenByText = absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t>;

// The nodes that have the text of a sibling. Only below these can two paths read the same.
absl::flat_hash_set<uint32_t> FindTwins(const v1::Trie& trie, const Labels& labels) {
  absl::flat_hash_set<uint32_t> twins;
  ChildrenByText children;
  Descend(trie, [&](uint32_t node, uint32_t parent) {
    if (!labels.is_shared[trie.index(node)] || trie.child_count(parent) == 1) return node;
    const std::pair key(parent, labels.first_alike[trie.index(node)]);
    const uint32_t first = children.try_emplace(key, node).first->second;
    if (first != node) twins.insert({first, node});
    return node;
  });
  return twins;
}

// Moves each weight to the first node whose whole path reads the same.
void MergeAlike(const v1::Trie& trie, const Labels& labels, Endings& endings) {
  const absl::flat_hash_set<uint32_t> twins = FindTwins(trie, labels);
  if (twins.empty()) return;
  constexpr uint32_t kMayRepeat = uint32_t{1} << 31;
  ChildrenByText children;
  auto ending = endings.begin();
  Descend(trie, [&](uint32_t node, uint32_t parent) {
    const uint32_t index = trie.index(node);
    uint32_t first = node;
    if ((parent & kMayRepeat) != 0 || (labels.is_shared[index] && twins.contains(node))) {
      const std::pair key(parent, labels.first_alike[index]);
      first = children.try_emplace(key, node).first->second | kMayRepeat;
    }
    if (ending != endings.end() && ending->first == node) (ending++)->first = first & ~kMayRepeat;
    return first;
  });
  std::ranges::sort(endings);
}

}  // namespace

void ExportFolded(const v1::Profile& profile, const ExportOptions& options, TextSink sink) {
  const Table table(profile, options.by);
  const v1::Trie& trie = table.trie(ExportOptions::Tree::kInclusive);
  const Labels labels = LabelsOf(table);
  Endings endings = EndingsIn(trie);
  MergeAlike(trie, labels, endings);
  const uint64_t tick = TickWeight(profile);

  std::string text;
  // In pre-order a node's parent is always on the current path. Each name there ends in a `;`.
  std::string path;
  auto ending = endings.begin();
  Descend(trie, [&](uint32_t node, uint32_t start) {
    const std::string& label = labels.texts[trie.index(node)];
    const size_t end = start + label.size();
    if (path.size() <= end) path.resize(2 * end + 1);
    label.copy(&path[start], label.size());
    path[end] = ';';
    uint64_t weight = 0;
    for (; ending != endings.end() && ending->first == node; ++ending) weight += ending->second;
    if (weight != 0) absl::StrAppend(&text.append(path, 0, end), " ", weight / tick, "\n");
    if (text.size() >= kPieceBytes) {
      sink(text);
      text.clear();
    }
    return static_cast<uint32_t>(end + 1);
  });
  sink(text);
}

}  // namespace profd
