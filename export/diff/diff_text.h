#pragma once

#include <string>

#include "export/diff/comparison.h"
#include "export/options.h"

namespace profd {

// Both summaries, and then the largest changes by VM tag, by self weight and by total weight.
std::string ExportDiffText(const Comparison& comparison, const ExportOptions& options);

}  // namespace profd
