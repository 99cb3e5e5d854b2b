#pragma once

#include "base/status.h"
#include "export/export.h"

namespace profd {

// Fails, naming the flag, if the format would come out the same without it. `tags_given` tells
// --tags=vm from the default.
absl::Status CheckFormatHasShape(Format format, const v1::Shape& shape, bool tags_given,
                                 const ExportOptions& options);

}  // namespace profd
