#pragma once

#include "daemon/capture.h"
#include "daemon/ingest_thread.h"
#include "proto/service.pb.h"

namespace profd {

// Every thread of some running targets, at about one instant.
struct ThreadStacks {
  // Complete but for the frames.
  v1::GetStacksResponse response;
  // One sample for each thread that was seen.
  Capture capture;
};

// Waits for the next sample of each running thread, but not for long. Fails if no thread could be
// seen for want of permission.
absl::StatusOr<ThreadStacks> FindThreadStacks(IngestThread& ingest, const Scope& scope);

// This is the slow part, as in a fetch.
absl::StatusOr<v1::GetStacksResponse> NameThreadStacks(ThreadStacks stacks);

}  // namespace profd
