#pragma once

#include "daemon/options.h"
#include "proto/service.pb.h"

namespace profd {

// The profile that profd itself writes or prints: what --kind, --alloc and --event say, or else
// what --native-alloc or --off-cpu watches.
absl::StatusOr<v1::FetchRequest> OwnProfile(const Options& options);

}  // namespace profd
