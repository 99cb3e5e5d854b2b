#pragma once

#include "daemon/options.h"
#include "proto/service.pb.h"

namespace profd {

// The kind and the view of the profile that profd itself writes or prints: what --kind and --alloc
// say, or else what --native-alloc or --off-cpu watches.
absl::StatusOr<v1::FetchRequest> OwnProfile(const Options& options);

}  // namespace profd
