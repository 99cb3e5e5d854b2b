#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "profile/store/segment.h"

namespace profd {

// When each program was watched for a kind of sample that is taken only on request.
class WatchLog {
 public:
  // Of each program. Older ones are forgotten.
  static constexpr size_t kMaxRounds = 1024;

  // Each does nothing if that is the program's state already.
  void Begin(ProcessKey process, MonoTime time);
  void End(ProcessKey process, MonoTime time);
  void Forget(ProcessKey process) { rounds_.erase(process); }

  // In time order. One that goes on has no end.
  std::span<const TimeRange> RoundsOf(ProcessKey process) const;

 private:
  absl::flat_hash_map<ProcessKey, std::vector<TimeRange>> rounds_;
};

}  // namespace profd
