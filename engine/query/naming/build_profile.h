#pragma once

#include "engine/query/capture.h"
#include "profile/view/view.h"
#include "proto/profile.pb.h"

namespace profd {

// Names a capture's addresses, and builds the view that was asked for. This is the slow part of a
// fetch, and runs off the ingest thread.
absl::StatusOr<v1::Profile> BuildProfile(Capture capture, const Memory& memory,
                                         const v1::Filter& filter, const v1::Shape& shape,
                                         TrieForm form = TrieForm::kColumns);

}  // namespace profd
