#pragma once

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Keeps the samples that `filter` selects and what they refer to, and builds the tables and tries
// that `shape` asks for. Of `base` it reads only the header, the samples and what they refer to, so
// a finished profile can be the base of another view.
//
// NOT_FOUND: the filter names a process, thread, task or tag that `base` does not know.
// INVALID_ARGUMENT: `base` or `shape` is malformed. An empty result has a note that says why.
absl::StatusOr<v1::Profile> BuildView(v1::Profile base, const v1::Filter& filter,
                                      const v1::Shape& shape);

}  // namespace profd
