// Built several times with one layout, and a different NAME for its hot function.
// Usage: named [exec|thread-exec PROGRAM]

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/common.h"

FRAME void NAME(void) { Burn(200); }

static void* Exec(void* program) {
  execl(program, program, "execed", NULL);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) AwaitGo();
  NAME();
  if (argc != 3) return 0;
  if (strcmp(argv[1], "exec") == 0) Exec(argv[2]);
  pthread_t thread;
  pthread_create(&thread, NULL, Exec, argv[2]);
  pthread_join(thread, NULL);
  return 1;
}
