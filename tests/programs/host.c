// Loads each library in turn, runs it and unloads it. Usage: host LIBRARY...

#include <dlfcn.h>

#include "tests/programs/common.h"

int main(int argc, char** argv) {
  AwaitGo();
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    if (library == NULL) return 1;
    void (*run)(void) = (void (*)(void))dlsym(library, "run");
    printf("%p\n", (void*)run);
    run();
    dlclose(library);
  }
  puts("unloaded");
  AwaitGo();
  return 0;
}
