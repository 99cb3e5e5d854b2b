#pragma once

#include "engine/sources/source.h"

namespace profd {

// Copies out what a fetch needs of the ingest thread's state. Every sample and loss in `window`
// must have been recorded.
absl::StatusOr<Capture> TakeCapture(const SourceContext& context, Source& source,
                                    const v1::FetchRequest& request, TimeRange window,
                                    const Scope& scope);

}  // namespace profd
