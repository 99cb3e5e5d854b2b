#include "profile/near_matches.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/status.h"
#include "base/text.h"

namespace profd {
namespace {

constexpr size_t kLongestCompared = 256;

std::string Folded(std::string_view text) {
  return absl::AsciiStrToLower(ToAbsl(text.substr(0, kLongestCompared)));
}

// The fewest insertions, deletions, changes and swaps of neighbours that make `wanted` a part of
// `text`.
size_t TypingErrors(const std::string& wanted, const std::string& text) {
  std::vector<size_t> before(text.size() + 1);
  std::vector<size_t> above(text.size() + 1);
  std::vector<size_t> row(text.size() + 1);
  for (size_t i = 1; i <= wanted.size(); ++i) {
    row[0] = i;
    for (size_t j = 1; j <= text.size(); ++j) {
      const size_t change = wanted[i - 1] == text[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && wanted[i - 1] == text[j - 2] && wanted[i - 2] == text[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before.swap(above);
    above.swap(row);
  }
  return *std::ranges::min_element(above);
}

}  // namespace

std::vector<std::string> NearMatches(std::string_view wanted,
                                     const std::vector<std::string>& candidates, size_t limit) {
  const std::string folded = Folded(wanted);
  const size_t tolerated = folded.size() < 3 ? 0 : std::min<size_t>(1 + folded.size() / 6, 4);
  std::set<std::tuple<size_t, size_t, std::string_view>> ranked;
  for (const std::string& candidate : candidates) {
    const size_t errors = TypingErrors(folded, Folded(candidate));
    if (errors <= tolerated) ranked.emplace(errors, candidate.size(), candidate);
  }
  std::vector<std::string> matches;
  for (const auto& [errors, size, name] : ranked) {
    if (matches.size() == limit || errors > std::get<0>(*ranked.begin())) break;
    matches.emplace_back(name);
  }
  return matches;
}

std::string Listed(const std::vector<std::string>& items, const char* last_separator) {
  std::string list;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) list += i + 1 == items.size() ? last_separator : ", ";
    list += items[i];
  }
  return list;
}

std::string Quoted(std::string_view name) {
  size_t size = 80;
  if (name.size() <= size) return "'" + Printable(name) + "'";
  while (size > 0 && (name[size] & 0xc0) == 0x80) --size;
  return "'" + Printable(name.substr(0, size)) + "…'";
}

std::string Suggestion(std::string_view wanted, const std::vector<std::string>& candidates) {
  constexpr size_t kMaxNear = 5;
  constexpr size_t kMaxListed = 8;
  std::vector<std::string> names = NearMatches(wanted, candidates, kMaxNear);
  if (!names.empty()) {
    for (std::string& name : names) name = Quoted(name);
    return "Did you mean " + Listed(names, " or ") + "?";
  }
  std::set<std::string_view> distinct;
  for (const std::string& name : candidates) {
    if (distinct.insert(name).second && names.size() < kMaxListed) names.push_back(Quoted(name));
  }
  if (distinct.size() > names.size()) {
    names.push_back(std::to_string(distinct.size() - names.size()) + " more");
  }
  if (names.empty()) return "There are none";
  return (names.size() == 1 ? "There is only " : "There are ") + Listed(names, " and ");
}

}  // namespace profd
