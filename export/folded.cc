#include "export/folded.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "export/table.h"
#include "export/trie_reader.h"
#include "profile/weight.h"

namespace profd {
namespace {

struct Labels {
  std::vector<std::string> texts;
  // By table index: the first entry that has the same text.
  std::vector<uint32_t> first_alike;
};

Labels LabelsOf(const Table& table) {
  Labels labels;
  absl::flat_hash_map<std::string, uint32_t> first_with_text;
  for (uint32_t index = 0; index < table.size(); ++index) {
    std::string text = table.Name(index).empty() ? "_" : Printable(table.Name(index));
    std::ranges::replace(text, ';', '_');
    labels.first_alike.push_back(first_with_text.try_emplace(text, index).first->second);
    labels.texts.push_back(std::move(text));
  }
  return labels;
}

// Moves each node's weight to the first node whose whole path reads the same.
void MergeAlike(const v1::Trie& trie, const Labels& labels, const std::vector<uint32_t>& parents,
                std::vector<uint64_t>& weights) {
  std::vector<uint32_t> first_alike(parents.size());
  absl::flat_hash_map<uint64_t, uint32_t> children;
  children.reserve(parents.size());
  for (uint32_t node = 1; node < parents.size(); ++node) {
    const uint64_t key = ChildKey(first_alike[parents[node]], labels.first_alike[trie.index(node)]);
    first_alike[node] = children.try_emplace(key, node).first->second;
    const uint64_t weight = std::exchange(weights[node], 0);
    weights[first_alike[node]] += weight;
  }
}

}  // namespace

std::string ExportFolded(const v1::Profile& profile, const ExportOptions& options) {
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
  std::vector<size_t> path_size(parents.size());
  for (uint32_t node = 1; node < parents.size(); ++node) {
    path.resize(path_size[parents[node]]);
    if (!path.empty()) path += ';';
    path += labels.texts[trie.index(node)];
    path_size[node] = path.size();
    if (weights[node] > 0)
      text.append(path).append(" " + std::to_string(weights[node] / tick) + "\n");
  }
  return text;
}

}  // namespace profd
