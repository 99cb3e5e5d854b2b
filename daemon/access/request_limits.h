#pragma once

#include "base/clock.h"
#include "base/status.h"
#include "proto/service.pb.h"

namespace profd {

inline constexpr size_t kLargestRequestBytes = 64 << 10;

// UNIMPLEMENTED if it has a field, at any depth, that only a later daemon knows.
absl::Status CheckFieldsAreKnown(const google::protobuf::Message& request);

// INVALID_ARGUMENT past a limit or for a field that its kind has no use for, and UNIMPLEMENTED for
// what only a later daemon knows.
absl::Status CheckRequest(const v1::FetchRequest& request);
absl::Status CheckRequest(const v1::WatchRequest& request);

// With its default.
Duration IntervalOf(const v1::WatchRequest& request);

}  // namespace profd
