#pragma once

#include "engine/query/capture.h"
#include "engine/sources/waits/wait_unwinder.h"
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
absl::StatusOr<ThreadStacks> FindThreadStacks(const SourceContext& context, WaitUnwinder& unwinder,
                                              const Scope& scope);

// This is the slow part, as in a fetch.
absl::StatusOr<v1::GetStacksResponse> NameThreadStacks(ThreadStacks stacks, const Memory& memory);

}  // namespace profd
