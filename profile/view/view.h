#pragma once

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

enum class TrieForm {
  kColumns,
  // For a profile that is only going to be serialized. Its tries stay encoded, in
  // a quarter of the memory, and do not show in their fields until it has been parsed.
  kEncoded,
};

// Keeps the samples that `filter` selects and what they refer to, and builds the tables and tries
// that `shape` asks for. Of `base` it reads only the header, the samples and what they refer to, so
// a finished profile can be the base of another view. The result always has a sample type.
//
// NOT_FOUND: the filter names a process, thread, task or tag that `base` does not know.
// INVALID_ARGUMENT: `base` or `shape` is malformed. An empty result has a note that says why.
absl::StatusOr<v1::Profile> BuildView(v1::Profile base, const v1::Filter& filter,
                                      const v1::Shape& shape, TrieForm form = TrieForm::kColumns);

}  // namespace profd
