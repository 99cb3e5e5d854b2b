#pragma once

#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// "outermost;...;leaf TICKS", one line for each distinct text, from the inclusive trie.
void ExportFolded(const v1::Profile& profile, const ExportOptions& options, TextSink sink);

}  // namespace profd
