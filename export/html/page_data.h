#pragma once

#include <optional>
#include <string>

#include "export/diff/change.h"
#include "export/frames/frame_tree.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// What the page's script reads, as page/data.js describes it: JSON, deflated and in base64, so it
// is small and holds no markup. `tree` is of `profile`, or of a comparison if there is a `scale`.
std::string EncodePageData(const FrameTree& tree, const v1::Profile& profile,
                           const ExportOptions& options, std::optional<Scale> scale);

}  // namespace profd
