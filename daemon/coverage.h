#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <vector>

#include "daemon/targets/target.h"
#include "profile/store/sample_store.h"

namespace profd {

// How much of a window the stored samples of some targets cover.
class Coverage {
 public:
  explicit Coverage(TimeRange asked) : asked_(asked) {}

  void Add(const TargetFacts& target, const SampleStore::History& history);
  // For one that the caller may not see.
  void Withhold(const TargetFacts& target);

  // What was asked for, cut to what was watched and is still stored. Empty without targets.
  TimeRange window() const;
  // The samples that have left, of the series that lost any from the window.
  uint64_t aged_out() const;
  // Sentences on what is missing.
  std::vector<std::string> Notes() const;

 private:
  struct Cut {
    std::string name;
    SampleStore::History history;
  };

  TimeRange asked_;
  TimeRange covered_{.from = MonoTime::max(), .until = {}};
  absl::flat_hash_set<SeriesKey> series_;
  absl::flat_hash_map<SeriesKey, Cut> cuts_;
  absl::flat_hash_map<SeriesKey, uint64_t> withheld_;
};

}  // namespace profd
