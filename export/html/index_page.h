#pragma once

#include <string>

#include "proto/service.pb.h"

namespace profd {

// The daemon's front page: its targets, and a form without script that asks for `/view` by GET.
// It sends `kind` as --kind spells it, a `pid` for each target that is ticked, and with
// most of its buttons either `last` or `duration`. No parameter is ever empty.
std::string RenderIndexPage(const v1::GetStatusResponse& status);

}  // namespace profd
