// Replaces one library with another, behind more records of mappings than a ring holds.
// Usage: swaps LIBRARY LIBRARY

#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>

#include "tests/field/programs/scene.h"

static void FillTheRing(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  Check(sched_setaffinity(0, sizeof(one), &one) == 0, "sched_setaffinity");
  static __attribute__((aligned(4096))) char page[4096];
  for (int i = 0; i < 20000; ++i) {
    Check(
        mmap(page, sizeof(page), PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page,
        "mmap");
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void* first = dlopen(argv[1], RTLD_NOW);
  Check(first != NULL, dlerror());
  const void* place = dlsym(first, "run");
  AwaitGo();
  FillTheRing();
  dlclose(first);
  void (*run)(void) = (void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "run");
  Check((void*)run == place, "the second library is elsewhere");
  for (int turn = 1;; ++turn) {
    run();
    printf("finished %d\n", turn);
    AwaitGo();
  }
}
