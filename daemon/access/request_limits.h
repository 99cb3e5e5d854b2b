#pragma once

#include "base/clock.h"
#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

inline constexpr size_t kLargestRequestBytes = 64 << 10;

// INVALID_ARGUMENT past a limit, and UNIMPLEMENTED for what only a later daemon knows.
absl::Status CheckRequest(const v1::FetchRequest& request);
absl::Status CheckRequest(const v1::WatchRequest& request);

// With its default.
Duration IntervalOf(const v1::WatchRequest& request);

}  // namespace profd
