#include "export/report/find_function.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "export/frames/table.h"
#include "export/short_name.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

struct Candidate {
  uint32_t index = 0;
  std::string name;
  std::string bare_name;
  std::string where;
  std::string module;
};

// Heaviest first.
std::vector<Candidate> SampledFunctions(const v1::Profile& profile) {
  const Table table(profile, ExportOptions::By::kFunction);
  std::vector<uint32_t> sampled;
  for (uint32_t index = 0; index < table.size(); ++index) {
    if (table.Ticks(index).inclusive() > 0 && !table.IsTag(index)) sampled.push_back(index);
  }
  std::ranges::sort(sampled, {}, [&](uint32_t index) {
    const v1::Ticks& ticks = table.Ticks(index);
    return std::tuple(~ticks.exclusive_weight(), ~ticks.inclusive_weight(), index);
  });
  std::vector<Candidate> candidates;
  for (const uint32_t index : sampled) {
    const std::string name = Printable(table.Name(index));
    candidates.push_back({index, name, BareName(name), Printable(table.Where(index)),
                          profile.functions(index).module()});
  }
  return candidates;
}

// True if `name` could have been cut to `pattern`, which has an ellipsis for each cut.
bool FitsPattern(std::string_view name, std::string_view pattern) {
  constexpr std::string_view kEllipsis = "…";
  size_t cut = pattern.find(kEllipsis);
  if (cut == std::string_view::npos || !name.starts_with(pattern.substr(0, cut))) return false;
  for (; cut != std::string_view::npos; cut = pattern.find(kEllipsis)) {
    const size_t at = name.find(pattern.substr(0, cut));
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + cut);
    pattern.remove_prefix(cut + kEllipsis.size());
  }
  return name.ends_with(pattern);
}

// How closely `query` gives a name. 0 is not at all.
int Closeness(std::string_view name, std::string_view bare, const std::string& query) {
  if (name == query) return 4;
  if (bare == query) return 3;
  if (bare.ends_with("::" + query) || bare.ends_with("." + query)) return 2;
  // A name as a report shortened it.
  return FitsPattern(WithoutReturnType(name), query) || FitsPattern(name, query) ||
                 FitsPattern(bare, query)
             ? 1
             : 0;
}

int Closeness(const Candidate& candidate, const std::string& query) {
  const std::vector<std::string_view> folded = FoldedFunctions(candidate.name);
  int best = Closeness(candidate.name, candidate.bare_name, query);
  for (const std::string_view function : folded) {
    best = std::max(best, Closeness(function, BareName(function), query));
  }
  return best;
}

bool IsAt(const Candidate& candidate, const std::string& place) {
  return place.empty() || candidate.where == place || candidate.module == place ||
         candidate.where.starts_with(place + ":");
}

std::vector<const Candidate*> Closest(const std::vector<Candidate>& candidates,
                                      const std::string& name, const std::string& place) {
  std::vector<const Candidate*> closest;
  int best = 1;
  for (const Candidate& candidate : candidates) {
    const int closeness = IsAt(candidate, place) ? Closeness(candidate, name) : 0;
    if (closeness > best) closest.clear();
    if (closeness >= best) closest.push_back(&candidate);
    best = std::max(best, closeness);
  }
  return closest;
}

// The shortest query that selects `candidate` among `rivals`.
std::string QueryFor(const Candidate& candidate, const std::vector<const Candidate*>& rivals) {
  const auto is_unique = [&](auto same) { return std::ranges::count_if(rivals, same) == 1; };
  const auto same_bare = [&](const Candidate* rival) {
    return rival->bare_name == candidate.bare_name;
  };
  if (is_unique(same_bare)) return candidate.bare_name;
  if (is_unique([&](const Candidate* rival) {
        return same_bare(rival) && IsAt(*rival, candidate.where);
      })) {
    return candidate.bare_name + "@" + candidate.where;
  }
  const bool name_is_enough =
      is_unique([&](const Candidate* rival) { return rival->name == candidate.name; });
  return name_is_enough ? candidate.name : candidate.name + "@" + candidate.where;
}

absl::Status Ambiguous(const std::string& query, const std::vector<const Candidate*>& matches) {
  constexpr size_t kMaxListed = 5;
  std::string message = Quoted(query) + " names " + std::to_string(matches.size()) +
                        " functions. Choose one, hottest first:\n ";
  for (size_t i = 0; i < std::min(matches.size(), kMaxListed); ++i) {
    message += (i == 0 ? " '" : ", '") + QueryFor(*matches[i], matches) + "'";
  }
  if (matches.size() > kMaxListed) {
    message += " and " + std::to_string(matches.size() - kMaxListed) + " more";
  }
  return absl::FailedPreconditionError(message);
}

absl::Status Unknown(const v1::Profile& profile, const std::string& query,
                     const std::vector<Candidate>& candidates) {
  const std::string message = "no sample holds the function " + Quoted(query);
  if (profile.header().sample_count() == 0 && !profile.header().notes().empty()) {
    return absl::NotFoundError(message + ": the profile is empty.\n" +
                               Printable(*profile.header().notes().rbegin()));
  }
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const Candidate& candidate : candidates) names.push_back(candidate.bare_name);
  return absl::NotFoundError(message + ". " +
                             Suggestion(BareName(query.substr(0, query.rfind('@'))), names));
}

}  // namespace

absl::StatusOr<std::vector<uint32_t>> FindFunction(const v1::Profile& profile,
                                                   const std::string& query) {
  const std::vector<Candidate> candidates = SampledFunctions(profile);
  std::vector<const Candidate*> matches = Closest(candidates, Printable(query), "");
  if (const size_t at = query.rfind('@'); matches.empty() && at != std::string::npos) {
    matches = Closest(candidates, Printable(query.substr(0, at)), query.substr(at + 1));
  }
  if (matches.empty()) return Unknown(profile, query, candidates);
  std::vector<uint32_t> indexes;
  for (const Candidate* match : matches) {
    if (match->name != matches[0]->name || match->where != matches[0]->where) {
      return Ambiguous(query, matches);
    }
    indexes.push_back(match->index);
  }
  return indexes;
}

}  // namespace profd
