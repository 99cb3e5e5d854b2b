#pragma once

#include <string>
#include <vector>

#include "engine/query/capture.h"
#include "engine/sources/heap/tracked_heap.h"
#include "proto/service.pb.h"

// What status and a profile's header say of tracked heaps.
namespace profd {

v1::Heap ToProto(const HeapView& heap);

using HeapViews = absl::flat_hash_map<ProcessKey, HeapView>;

// For a capture of native allocations: fills in the header, and adds the source's notes.
// FAILED_PRECONDITION if every heap was refused, since an empty profile would be a lie.
absl::Status ReportHeaps(const HeapViews& heaps, Capture& capture);

}  // namespace profd
