#pragma once

#include <optional>

#include "symbolizer/go/go_functions.h"
#include "symbolizer/unwind/rule.h"

namespace profd {

// The rule that Go's own table gives. Empty if the address is not Go code.
std::optional<Rule> GoRuleAt(const GoFunctions& functions, FileAddress address, FrameSite site);

}  // namespace profd
