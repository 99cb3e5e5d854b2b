#pragma once

#include "base/io/scoped_fd.h"

namespace profd {

// Raises the limit on descriptors, and returns a signalfd for the signals that end profd, or reload
// it. Must come before any thread starts, and after the command is forked.
ScopedFd PrepareProcess(bool reloads);

}  // namespace profd
