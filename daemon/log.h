#pragma once

#include <string_view>

#include "base/status.h"

// One line on stderr, in one write, with its priority if that is the journal. It may hold names
// from a target.
namespace profd {

void Log(std::string_view message);
void Warn(std::string_view message);
void Log(const absl::Status& error);

}  // namespace profd
