// Starts half of THREADS threads at once, and the rest when it is told to. Each then works for half
// a millisecond, one after another, and stays.
//
// usage: crowd THREADS

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "tests/programs/common.h"

static sem_t turn;
static sem_t finished;

static void* Work(void* unused) {
  sem_wait(&turn);
  FOR_CPU_MS(0.5) Spin(20000);
  sem_post(&finished);
  pause();
  return unused;
}

static void Start(int count) {
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 64 << 10);
  for (pthread_t thread; count > 0; --count) {
    if (pthread_create(&thread, &small_stack, Work, NULL) != 0) exit(1);
  }
}

int main(int argc, char** argv) {
  const int threads = (int)strtol(argv[argc - 1], NULL, 10);
  sem_init(&turn, 0, 0);
  sem_init(&finished, 0, 0);
  Start(threads / 2);
  AwaitGo();
  Start(threads - threads / 2);
  for (int i = 0; i < threads; ++i) {
    sem_post(&turn);
    sem_wait(&finished);
  }
  puts("done");
  fflush(stdout);
  pause();
}
