#pragma once

#include <vector>

#include "proto/profile.pb.h"

namespace profd {

// By function: true of those that allocate only on a caller's behalf, and so are never a site.
// They are the allocator itself, wrappers such as xmalloc, and the standard libraries of C++ and
// Rust. Always false outside allocation profiles.
std::vector<bool> FindAllocators(const v1::Profile& profile);

}  // namespace profd
