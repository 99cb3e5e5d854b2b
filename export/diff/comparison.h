#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/status.h"
#include "export/diff/change.h"
#include "export/frames/frame_tree.h"
#include "proto/profile.pb.h"

namespace profd {

// A profile from BuildView, with its stacks, and what the user calls it.
struct NamedProfile {
  std::string name;
  v1::Profile profile;
};

// Two profiles of one kind, function by function.
struct Comparison {
  struct Function {
    // Index in `tree.labels`.
    uint32_t label = 0;
    Change self;
    Change total;
  };

  const v1::Header& header() const { return sides[kAfter].profile.header(); }

  std::array<NamedProfile, 2> sides;
  Scale scale = Scale::kShare;
  FrameTree tree;
  Measures whole;
  // Real changes first, and then by the size of the change in self weight.
  std::vector<Function> functions;
};

// FAILED_PRECONDITION if the two measure different things, or if one is empty.
absl::StatusOr<Comparison> Compare(NamedProfile before, NamedProfile after, Scale scale);

// Fails, naming the worst, if a function's self or total weight grew by more than both the noise
// and `percent` of the scale.
absl::Status CheckGrowth(const Comparison& comparison, double percent);

// What the figures of a comparison are, in a sentence.
std::string DescribeScale(const Comparison& comparison);

// "3 s before, 3.3 s after: +10.0%".
std::string DescribeTotals(const Comparison& comparison);

}  // namespace profd
