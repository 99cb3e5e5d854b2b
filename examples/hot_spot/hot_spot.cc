// A pretend search service with something to find: it answers queries for ever, and spends most of
// its time where its author did not expect. It knows nothing of profd.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

namespace search {

using Words = std::vector<std::string>;

std::string MakeWord(unsigned& seed) {
  std::string word;
  for (size_t length = 4 + seed % 6; word.size() < length;) {
    seed = seed * 1664525 + 1013904223;
    word += static_cast<char>('a' + (seed >> 24) % 26);
  }
  return word;
}

[[gnu::noinline]] size_t EditDistance(const std::string& from, const std::string& to) {
  // The hot spot: a row is allocated for every letter of every word.
  std::vector<size_t> above(to.size() + 1);
  std::iota(above.begin(), above.end(), 0);
  for (const char letter : from) {
    std::vector<size_t> row(above.size(), above[0] + 1);
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replace = above[i - 1] + (letter == to[i - 1] ? 0 : 1);
      row[i] = std::min(replace, std::min(above[i], row[i - 1]) + 1);
    }
    above.swap(row);
  }
  return above.back();
}

[[gnu::noinline]] Words SuggestSpellings(const Words& dictionary, const std::string& query) {
  Words suggestions;
  for (const std::string& word : dictionary) {
    if (EditDistance(query, word) <= 3) suggestions.push_back(word);
  }
  return suggestions;
}

[[gnu::noinline]] size_t CountMatches(const Words& dictionary, const std::string& query) {
  size_t matches = 0;
  for (const std::string& word : dictionary) {
    for (size_t i = 0; i + 1 < query.size(); ++i)
      matches += word.find(&query[i], 0, 2) < word.size();
  }
  return matches;
}

[[gnu::noinline]] size_t HandleQuery(const Words& dictionary, const std::string& query) {
  return CountMatches(dictionary, query) + SuggestSpellings(dictionary, query).size();
}

}  // namespace search

int main() {
  unsigned seed = 1;
  search::Words dictionary(5000);
  for (std::string& word : dictionary) word = search::MakeWord(seed);
  while (search::HandleQuery(dictionary, search::MakeWord(seed)) < 100 * dictionary.size()) {
  }
}
