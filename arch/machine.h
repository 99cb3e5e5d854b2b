#pragma once

// What the processor, its ABI and the kernel fix for an architecture. These are in a header, and
// not behind functions, because the loops over each sample use them.
#ifdef __x86_64__
#include "arch/x86_64/machine.h"  // IWYU pragma: export
#endif
