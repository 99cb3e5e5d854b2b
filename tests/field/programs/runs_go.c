// Calls Run in a library that is written in Go. Usage: runs_go LIBRARY

#include <dlfcn.h>

#include "tests/field/programs/scene.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  void* library = dlopen(argv[1], RTLD_NOW);
  Check(library != NULL, dlerror());
  ((void (*)(void))dlsym(library, "Run"))();
  return 0;
}
