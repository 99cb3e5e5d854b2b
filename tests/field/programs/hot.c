// A program or a library with one hot function, to be linked in many ways.

#include "tests/field/programs/scene.h"

FRAME void hot_spot(void) { Burn(kSceneMs); }

FRAME void run(void) { hot_spot(); }

int main(void) {
  AwaitGo();
  run();
  return 0;
}
