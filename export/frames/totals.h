#pragma once

#include <cstdint>
#include <vector>

#include "export/frames/frame_tree.h"
#include "export/options.h"
#include "export/page.h"

namespace profd {

// One row of a table of functions or regions.
struct LabelTotals {
  uint32_t label = 0;
  // For allocations, what it asked for itself: the allocator's own frames have no rows.
  Measures self;
  // Recursion counts once.
  Measures total;
};

// Of every label that is on a stack, by descending self and then total weight.
std::vector<LabelTotals> TotalsByLabel(const FrameTree& tree, ExportOptions::By by);

// Of all samples.
Measures WholeOf(const FrameTree& tree);

// A row for a terminal, with the label's name and where it is, and no figures.
Row RowOf(const Label& label);

}  // namespace profd
