#pragma once

#include "base/status.h"
#include "cli/flags/invocation.h"

namespace profd {

// The view of a saved profile that an invocation asks for. The present, for --last and for times
// without a date, is the end of the profile.
absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation);

struct SavedDiff {
  // In the invocation's format.
  std::string report;
  // Of --fail-above. The report is wanted either way.
  absl::Status verdict;
};

// Compares the invocation's two files, through the same window, filters and shape.
absl::StatusOr<SavedDiff> DiffSaved(const Invocation& invocation, const ExportOptions& options);

}  // namespace profd
