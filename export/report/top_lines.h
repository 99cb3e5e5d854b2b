#pragma once

#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// The lines of managed code that have the most weight, each with that of the native code that it
// has called. It writes nothing if no managed frame has a line.
void WriteTopLines(const v1::Profile& profile, Page& page);

}  // namespace profd
