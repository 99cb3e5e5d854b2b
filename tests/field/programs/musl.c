// For musl, whose own code has no unwind tables. Usage: musl SCENE

#include <pthread.h>
#include <signal.h>

#include "tests/field/programs/scene.h"

static char from[1 << 18];
static char to[sizeof(from)];

FRAME void copy(void) {
  void* (*volatile function)(void*, const void*, size_t) = memcpy;
  FOR_CPU_MS(kSceneMs) function(to, from, sizeof(to));
}

FRAME static void main_thread(void) { copy(); }

FRAME static void* worker(void* unused) {
  copy();
  return unused;
}

FRAME static void other_thread(void) {
  pthread_t thread;
  Check(pthread_create(&thread, NULL, worker, NULL) == 0, "pthread_create");
  pthread_join(thread, NULL);
}

FRAME static void handler(int number) {
  (void)number;
  copy();
}

FRAME static void in_handler(void) {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
}

FRAME static void at_exit(void) { atexit(copy); }

FRAME static int compare(const void* a, const void* b) { return *(char*)a - *(char*)b; }

FRAME static void in_library(void) {
  FOR_CPU_MS(kSceneMs) {
    for (int i = 0; i < 200; ++i) snprintf(to + 20 * i, 21, "%f %d", i * 0.37, i);
    qsort(to, 1000, 1, compare);
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(main_thread), SCENE(other_thread), SCENE(in_handler),
                                 SCENE(at_exit),     SCENE(in_library),   {0}};
  if (argc != 2) return 2;
  AwaitGo();
  Play(scenes, argv[1]);
  return 0;
}
