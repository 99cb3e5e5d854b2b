#pragma once

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Checks every index that leads from a sample to a name, so that later steps need not.
absl::Status ValidateBase(const v1::Profile& profile);

// Checks the same of a finished profile, and also its tables and tries.
absl::Status ValidateView(const v1::Profile& profile);

absl::Status ValidateShape(const v1::Shape& shape);

}  // namespace profd
