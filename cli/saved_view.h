#pragma once

#include "base/status.h"
#include "cli/flags/invocation.h"
#include "export/diff/comparison.h"

namespace profd {

// The view of a saved profile that an invocation asks for. The present, for --last and for times
// without a date, is the end of the profile.
absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation);

// Compares the invocation's two files, through the same window, filters and shape.
absl::StatusOr<Comparison> CompareSaved(const Invocation& invocation);

}  // namespace profd
