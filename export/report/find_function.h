#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// The sampled function that a user means. `query` is its whole name, or the name without its
// parameters, template arguments and any outer scopes. "@FILE", "@FILE:LINE" or "@MODULE" after it
// picks one of several. There is more than one result only if nothing could tell them apart.
// The error for an unknown or ambiguous name lists candidates.
absl::StatusOr<std::vector<uint32_t>> FindFunction(const v1::Profile& profile,
                                                   const std::string& query);

}  // namespace profd
