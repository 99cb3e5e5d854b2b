#pragma once

#include "base/clock.h"
#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

// INVALID_ARGUMENT past a limit or for a field that its kind has no use for, and UNIMPLEMENTED for
// what only a later daemon knows.
absl::Status CheckRequest(const v1::FetchRequest& request, MonoTime now);
absl::Status CheckRequest(const v1::WatchRequest& request, MonoTime now);

// With its default.
Duration IntervalOf(const v1::WatchRequest& request);

}  // namespace profd
