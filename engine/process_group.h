#pragma once

#include <string>

#include "collector/proc/cgroup.h"
#include "profile/store/segment.h"

namespace profd {

// An attached process and its descendants, which share one quota and one part of the store. The API
// calls it a series: see profd.v1.Series.
struct ProcessGroup {
  GroupKey key{};
  pid_t pid = 0;
  Cgroup cgroup;
  std::string service;
  std::string unit;
  std::string container;
};

}  // namespace profd
