#pragma once

#include <string>
#include <vector>

#include "daemon/capture.h"
#include "proto/service.pb.h"

// What status and a profile's header say of tracked heaps.
namespace profd {

v1::Heap ToProto(const HeapView& heap);

// For a capture of native allocations: fills in the header, and returns notes for the reader.
// FAILED_PRECONDITION if every heap was refused, since an empty profile would be a lie.
absl::StatusOr<std::vector<std::string>> ReportHeaps(const Capture& capture, v1::Header& header);

}  // namespace profd
