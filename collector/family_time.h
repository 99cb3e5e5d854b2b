#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <optional>

#include "base/clock.h"

namespace profd {

// The CPU time of an attached process and its descendants, since it was last asked for.
struct FamilyTime {
  // Of all members, also those that have exited.
  std::optional<Duration> whole;
  // Of descendants that came and went without an event.
  Duration unseen{};
};

// By root.
using FamilyTimes = absl::flat_hash_map<pid_t, FamilyTime>;

}  // namespace profd
