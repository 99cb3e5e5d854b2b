// Calls an empty library function in a loop, so that its linkage stub is hot.

#include "tests/programs/common.h"

void empty(void);

FRAME void call_often(void) {
  for (int i = 0; i < 100000; ++i) empty();
}

int main(void) {
  AwaitGo();
  FOR_CPU_MS(300) call_often();
  return 0;
}
