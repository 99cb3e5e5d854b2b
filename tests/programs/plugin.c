// A library, built several times with one layout and a different NAME for its hot function.

#include "tests/programs/common.h"

FRAME void empty(void) {}

FRAME static void NAME(void) { Burn(200); }

FRAME void run(void) { NAME(); }
