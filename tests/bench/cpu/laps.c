// For each line of input, does a fixed amount of work, and prints the milliseconds that it took.
//
// usage: laps loop|ping-pong

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/common.h"

static int ping[2];
static int pong[2];

static void* Answer(void* unused) {
  for (char ball = 0; read(ping[0], &ball, 1) == 1 && write(pong[1], &ball, 1) == 1;) continue;
  return unused;
}

FRAME void ping_pong(void) {
  for (int i = 0; i < 50000; ++i) {
    char ball = 0;
    if (write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1) exit(1);
  }
}

FRAME void loop(void) { Spin(250000000); }

int main(int argc, char** argv) {
  const int loops = strcmp(argv[argc - 1], "loop") == 0;
  pthread_t partner;
  if (pipe(ping) != 0 || pipe(pong) != 0) return 1;
  if (!loops && pthread_create(&partner, NULL, Answer, NULL) != 0) return 1;
  for (int lap = 0;; ++lap) {
    AwaitGo();
    const double start = Milliseconds(CLOCK_MONOTONIC);
    loops ? loop() : ping_pong();
    printf("lap %d: %f\n", lap, Milliseconds(CLOCK_MONOTONIC) - start);
  }
}
