#pragma once

#include <string>

#include "export/diff/comparison.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// One page that needs no network. Its summary and its heaviest functions are plain markup, and its
// script builds every other view from the stacks. The shape and `options` choose the first view.
std::string ExportHtml(const v1::Profile& profile, const ExportOptions& options);

// The same page, with a differential flame graph.
std::string ExportDiffHtml(const Comparison& comparison, const ExportOptions& options);

}  // namespace profd
