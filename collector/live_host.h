#pragma once

#include "collector/host.h"

namespace profd {

// The machine that profd runs on.
Host& LiveHost();

}  // namespace profd
