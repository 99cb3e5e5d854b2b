#pragma once

#include <string>
#include <utility>
#include <vector>

#include "proto/service.pb.h"

namespace profd {

// Names and values.
using HiddenFields = std::vector<std::pair<std::string, std::string>>;

// The daemon's front page: its targets, and a form without script that asks for `/view` by GET.
// It sends `hidden`, `kind` as --kind spells it, a `pid` for each target that is ticked, and with
// most of its buttons either `last` or `duration`. No parameter is ever empty.
std::string RenderIndexPage(const v1::GetStatusResponse& status, const HiddenFields& hidden = {});

}  // namespace profd
