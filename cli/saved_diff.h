#pragma once

#include <string>

#include "base/status.h"
#include "cli/invocation.h"

namespace profd {

struct SavedDiff {
  // In the invocation's format.
  std::string report;
  // Of --fail-above. The report is wanted either way.
  absl::Status verdict;
};

// Compares the invocation's two files, through the same window, filters and shape.
absl::StatusOr<SavedDiff> DiffSaved(const Invocation& invocation, const ExportOptions& options);

}  // namespace profd
