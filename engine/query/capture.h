#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/record/kernel_frames.h"
#include "engine/tracking/target.h"
#include "proto/profile.pb.h"

namespace profd {

// All that a profile is built from, copied from the ingest thread at one instant.
struct Capture {
  // The kind, the settings and the losses.
  v1::Header header;
  // What was asked for, cut to what was watched and is still stored.
  TimeRange window;
  // Those that were watched during the window.
  std::vector<TargetView> targets;
  // Whether there are any others.
  bool has_other_targets = false;
  std::shared_ptr<const NamedKernelFrames> kernel_frames;

  // What the source says of its samples. These come first, and explain an empty profile too.
  std::vector<std::string> source_notes;
  // On what the targets' samples cover.
  std::vector<std::string> notes;

  // These may be slow, and are called on the fetch's own thread. Either may be null.
  std::function<Snapshot()> take_samples;
  // Why a window that was watched has no sample.
  std::function<std::string(const Capture&)> explain_empty;
};

}  // namespace profd
