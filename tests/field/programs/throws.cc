// Spends its time throwing through frames with destructors, and catching.

#include "tests/field/programs/scene.h"

extern "C" {

FRAME void clean_up() { Spin(300); }

FRAME void thrower() { throw 1; }

FRAME void pass_on() {
  const struct Guard {
    __attribute__((always_inline)) ~Guard() { clean_up(); }
  } guard;
  thrower();
}

FRAME void catcher() {
  try {
    pass_on();
  } catch (int) {
    clean_up();
  }
}
}

int main() {
  AwaitGo();
  FOR_CPU_MS(3 * kSceneMs) {
    for (int i = 0; i < 100; ++i) catcher();
  }
}
