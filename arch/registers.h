#pragma once

// Register, Registers and kCalleeSaved. Code outside arch/ names a register by its role, such as
// kStackPointer.
#ifdef __x86_64__
#include "arch/x86_64/registers.h"  // IWYU pragma: export
#endif
