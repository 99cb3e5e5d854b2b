#pragma once

#include <string>

#include "proto/profile.pb.h"

// pprof's profile.proto, compressed with gzip. Profiles must have full detail.
namespace profd {

std::string ExportPprof(const v1::Profile& profile);

// Both views of native allocations in one, with the four sample types of Go's heap profiles.
// `shown_first` is the one that viewers open with.
std::string ExportPprofHeap(const v1::Profile& total, const v1::Profile& live,
                            v1::Allocations::View shown_first);

}  // namespace profd
