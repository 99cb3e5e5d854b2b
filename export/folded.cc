#include "export/folded.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "export/table.h"
#include "export/trie_reader.h"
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

// The nodes that have the text of a sibling. Only below these can two paths read the same.
std::vector<bool> FindTwins(const v1::Trie& trie, const Labels& labels,
                            const std::vector<uint32_t>& parents) {
  std::vector<bool> is_twin(parents.size());
  absl::flat_hash_map<uint64_t, uint32_t> children;
  for (uint32_t node = 1; node < parents.size(); ++node) {
    if (!labels.is_shared[trie.index(node)] || trie.child_count(parents[node]) == 1) continue;
    const uint64_t key = ChildKey(parents[node], labels.first_alike[trie.index(node)]);
    const uint32_t first = children.try_emplace(key, node).first->second;
    if (first != node) is_twin[first] = is_twin[node] = true;
  }
  return is_twin;
}

// Moves each node's weight to the first node whose whole path reads the same.
void MergeAlike(const v1::Trie& trie, const Labels& labels, const std::vector<uint32_t>& parents,
                std::vector<uint64_t>& weights) {
  std::vector<uint32_t> first_alike(parents.size());
  absl::flat_hash_map<uint64_t, uint32_t> children;
  std::vector<bool> may_repeat = FindTwins(trie, labels, parents);
  for (uint32_t node = 1; node < parents.size(); ++node) {
    first_alike[node] = node;
    if (!may_repeat[node] && !may_repeat[parents[node]]) continue;
    may_repeat[node] = true;
    const uint64_t key = ChildKey(first_alike[parents[node]], labels.first_alike[trie.index(node)]);
    first_alike[node] = children.try_emplace(key, node).first->second;
    const uint64_t weight = std::exchange(weights[node], 0);
    weights[first_alike[node]] += weight;
  }
}

}  // namespace

void ExportFolded(const v1::Profile& profile, const ExportOptions& options, TextSink sink) {
  const Table table(profile, options.by);
  const v1::Trie& trie = table.trie(ExportOptions::Tree::kInclusive);
  const Labels labels = LabelsOf(table);
  const std::vector<uint32_t> parents = ParentsIn(trie);
  std::vector<uint64_t> weights = EndingWeights(trie, parents);
  MergeAlike(trie, labels, parents, weights);

  const uint64_t tick = TickWeight(profile);
  std::string text;
  std::string path;
  // In pre-order a node's parent is always on the current path.
  std::vector<uint32_t> path_size(parents.size());
  for (uint32_t node = 1; node < parents.size(); ++node) {
    path.resize(path_size[parents[node]]);
    if (!path.empty()) path += ';';
    path += labels.texts[trie.index(node)];
    path_size[node] = path.size();
    if (weights[node] == 0) continue;
    absl::StrAppend(&text, path, " ", weights[node] / tick, "\n");
    if (text.size() < kPieceBytes) continue;
    sink(text);
    text.clear();
  }
  sink(text);
}

}  // namespace profd
