#pragma once

#include <vector>

#include "daemon/targets/target.h"
#include "profile/store/sample_store.h"
#include "proto/profile.pb.h"

namespace profd {

// All that a profile is built from, copied from the ingest thread at one instant.
struct Capture {
  // The period, the depth and the losses.
  v1::Header header;
  // What was asked for, cut to what was watched and is still stored.
  TimeRange window;
  Snapshot samples;
  // Those that were watched during the window.
  std::vector<TargetView> targets;
  // Whether there are any others.
  bool has_other_targets = false;
};

}  // namespace profd
