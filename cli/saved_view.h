#pragma once

#include "base/status.h"
#include "cli/invocation.h"

namespace profd {

// The view of a saved profile that an invocation asks for. The present, for --last and for times
// without a date, is the end of the profile.
absl::StatusOr<v1::Profile> ViewSaved(const std::string& path, const Invocation& invocation);

}  // namespace profd
