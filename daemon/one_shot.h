#pragma once

#include "daemon/options.h"

namespace profd {

// `profd --duration`: attaches, watches, prints or writes the profile, and detaches. A signal or
// the targets' end cuts the window short. It opens no socket, and changes nothing in a daemon that
// is running. No thread may have started yet.
absl::Status ProfileOnce(const Options& options);

}  // namespace profd
