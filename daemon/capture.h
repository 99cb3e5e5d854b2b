#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "daemon/targets/tracked_heap.h"
#include "proto/profile.pb.h"

namespace profd {

// All that a profile is built from, copied from the ingest thread at one instant.
struct Capture {
  // The kind, the settings and the losses.
  v1::Header header;
  // What was asked for, cut to what was watched and is still stored.
  TimeRange window;
  // One of these two is empty.
  Snapshot samples;
  std::vector<LiveBlock> live_blocks;
  // Those that were watched during the window.
  std::vector<TargetView> targets;
  // The ids of those that were too, but that the filter's pids leave out.
  std::vector<pid_t> unpicked;
  // On what the targets' samples cover.
  std::vector<std::string> notes;
  // On the targets whose objects were sampled in bursts.
  std::vector<std::string> class_notes;
  // The most CPU time of any one target that counts under an ancestor, in this window or another.
  Duration brief_cpu_time{};
  // Whether there are any others.
  bool has_other_targets = false;
  absl::flat_hash_map<ProcessKey, HeapView> heaps;
  std::shared_ptr<const NamedKernelFrames> kernel_frames;
};

}  // namespace profd
