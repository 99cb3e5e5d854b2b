#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>

#include "proto/profile.pb.h"

namespace profd {

// Emits one or more parts that, serialized and parsed in order, merge back to `profile`. What they
// hold is encoded already, and does not show in their fields until then. A part serializes to at
// most `max_bytes`, unless one value of the header or of a list is larger by itself. Stops and
// returns false as soon as `emit` does.
bool SplitProfileForWire(const v1::Profile& profile, size_t max_bytes,
                         absl::FunctionRef<bool(v1::Profile&&)> emit);

}  // namespace profd
