#pragma once

#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// The sections of the text view that only allocation profiles have: classes, the top sites, and
// the sites that keep growing.
void WriteAllocations(const v1::Profile& profile, Page& page);

}  // namespace profd
