#pragma once

#include <span>
#include <string>

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Removes the samples that `filter` does not select, and records it in the header: the window, the
// filter, the lost tags, and a note if nothing is left. NOT_FOUND if it names something unknown.
absl::Status ApplyFilter(const v1::Filter& filter, v1::Profile& profile);

// 0 if a saved header ends before it starts.
uint64_t WindowNanos(const v1::Header& header);

// Whether the filter's pids take the process.
bool Picks(const v1::Filter& filter, const v1::Process& process);

// NOT_FOUND, with near matches, if the filter names a process that is not among the `known`.
absl::Status CheckPids(const v1::Filter& filter, std::span<const int32_t> known);

// All but the window, as flags: "--pid=12 --vm-tag=Native". Empty if it selects everything.
std::string DescribeFilter(const v1::Filter& filter);

}  // namespace profd
