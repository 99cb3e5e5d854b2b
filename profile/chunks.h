#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

#include "proto/profile.pb.h"

namespace profd {

// Emits one or more parts that MergeFrom, in order, back to `profile`. A part serializes to at most
// `max_bytes`, unless one element of a list is larger by itself. Stops and returns false as soon as
// `emit` does.
bool SplitProfile(const v1::Profile& profile, size_t max_bytes,
                  absl::FunctionRef<bool(v1::Profile&&)> emit);

// The same, and quicker, for parts that are only going to be serialized. Their tables and long
// columns are encoded already, and do not show in their fields until they have been parsed.
bool SplitProfileForWire(const v1::Profile& profile, size_t max_bytes,
                         absl::FunctionRef<bool(v1::Profile&&)> emit);

}  // namespace profd
