#pragma once

#include <string>

#include "export/options.h"
#include "proto/service.pb.h"

namespace profd {

// One block for each distinct stack, with the threads that have it.
std::string StacksText(const v1::GetStacksResponse& stacks, const ExportOptions& options);

}  // namespace profd
