// Spends 60%, 30% and 10% of its time in three functions. Usage: split MILLISECONDS

#include "tests/programs/common.h"

enum { kTenth = 3100000 };

FRAME void sixty(void) { Spin(6L * kTenth); }
FRAME void thirty(void) { Spin(3L * kTenth); }
FRAME void ten(void) { Spin(kTenth); }

FRAME void round_of_work(void) {
  sixty();
  thirty();
  ten();
}

int main(int argc, char** argv) {
  AwaitGo();
  FOR_CPU_MS(strtod(argv[argc - 1], NULL)) round_of_work();
  return 0;
}
