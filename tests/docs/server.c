// The program that the manual's commands are tried on. It works a little, leaks, waits and reports
// through the SDK. Usage: server [ROUNDS]

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/sdk/profd.h"
#include "tests/programs/common.h"

static void* volatile block;

// NOLINTNEXTLINE(readability-identifier-naming): as the manual spells it.
FRAME void EditDistance(void) {
  FOR_CPU_MS(2) {
    for (int i = 0; i < 1000; ++i) {
      block = malloc(64);
      free(block);
    }
  }
}

FRAME void remember(void) { block = malloc(256 << 10); }

FRAME void await_request(void) { usleep(20000); }

FRAME void* serve(void* rounds) {
  prctl(PR_SET_NAME, "web");
  profd_set_user_tag(profd_make_tag("checkout"));
  const profd_class pair = profd_make_class("Pair");
  for (long round = 0; round < (long)rounds; ++round) {
    EditDistance();
    remember();
    profd_record_allocation(pair, 1 << 20);
    await_request();
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t web;
  pthread_create(&web, NULL, serve, (void*)(argc > 1 ? strtol(argv[1], NULL, 10) : 20));
  return pthread_join(web, NULL);
}
