// Sends itself signals until it is told to end, and fails unless each is handled exactly once.

#include <poll.h>
#include <signal.h>

#include "tests/programs/common.h"

static volatile sig_atomic_t handled;

static void Count(int number) { handled += number == SIGUSR1; }

int main(void) {
  signal(SIGUSR1, Count);
  puts("ready");
  fflush(stdout);
  struct pollfd input = {.fd = 0, .events = POLLIN};
  for (int sent = 1; sent % 100 != 0 || poll(&input, 1, 0) <= 0; ++sent) {
    raise(SIGUSR1);
    if (handled != sent) return 1;
  }
  return 0;
}
