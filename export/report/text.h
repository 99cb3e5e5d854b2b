#pragma once

#include <string>

#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// The report for people: a summary, shares by tag, process and thread, the top functions, a tree.
std::string ExportText(const v1::Profile& profile, const ExportOptions& options);

// The summary and the five heaviest functions, for when the profile itself goes to a file.
// `profile` has its stacks.
std::string ExportDigest(const v1::Profile& profile, const ExportOptions& options);

}  // namespace profd
