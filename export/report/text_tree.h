#pragma once

#include "export/options.h"
#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// The call tree, in as much detail as fits on about one screen.
void WriteTextTree(const v1::Profile& profile, const ExportOptions& options, Page& page);

}  // namespace profd
