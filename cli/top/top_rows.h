#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/top/top_options.h"
#include "export/frames/frame_tree.h"
#include "export/page.h"

namespace profd {

struct TopRow {
  // Indexes change from one profile to the next, and this does not.
  std::string key() const { return row.name.text + '\n' + row.remark; }

  // Without figures.
  Row row;
  uint64_t self = 0;
  // Absent where rows do not nest, as threads do not.
  std::optional<uint64_t> total;
};

// By descending self weight.
std::vector<TopRow> TopRowsBy(const FrameTree& tree, TopBy by);

// The callers of the function or region whose row has `key`, with what each spent in it.
std::vector<TopRow> TopCallersOf(const FrameTree& tree, TopBy by, const std::string& key);

}  // namespace profd
