// Ways to wait. Usage: waits NAME. Each goes on until it is killed, and says "ready" once its
// threads exist.

#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/programs/common.h"

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static int ping[2];
static int pong[2];

static pthread_t Start(const char* name, void* (*function)(void*)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL) != 0) exit(2);
  pthread_setname_np(thread, name);
  return thread;
}

FRAME void nap(int milliseconds) { usleep(milliseconds * 1000); }
FRAME void work(double milliseconds) { FOR_CPU_MS(milliseconds) Spin(50000); }

FRAME void* take_turns(void* unused) {
  for (;;) {
    nap(30);
    work(10);
  }
  return unused;
}

FRAME void long_wait(void) { nap(18); }
FRAME void short_wait(void) { nap(1); }

// Prints the share of the short waits, as its own clock has it.
FRAME void* mix_waits(void* unused) {
  for (double brief = 0, all = 0;;) {
    const double start = Milliseconds(CLOCK_MONOTONIC);
    for (int i = 0; i < 6; ++i) short_wait();
    brief += Milliseconds(CLOCK_MONOTONIC) - start;
    long_wait();
    all += Milliseconds(CLOCK_MONOTONIC) - start;
    printf("%f\n", 100 * brief / all);
    fflush(stdout);
  }
  return unused;
}

FRAME void first_sleep(int micros) { usleep(micros); }
FRAME void second_sleep(int micros) { usleep(micros); }

// Every 100 ms, prints the time and how much of it has been spent in each sleep, by its own clock.
static void Alternate(int first_micros, int second_micros, double work_ms) {
  for (double first = 0, second = 0, next_report = 0;;) {
    const double start = Milliseconds(CLOCK_MONOTONIC);
    first_sleep(first_micros);
    const double woken = Milliseconds(CLOCK_MONOTONIC);
    double worked = woken;
    while (worked < woken + work_ms) worked = Milliseconds(CLOCK_MONOTONIC);
    second_sleep(second_micros);
    const double end = Milliseconds(CLOCK_MONOTONIC);
    first += woken - start;
    second += end - worked;
    if (end < next_report) continue;
    printf("%f %f %f\n", end, first, second);
    fflush(stdout);
    next_report = end + 100;
  }
}

FRAME void* two_short_sleeps(void* unused) {
  Alternate(300, 100, 0.1);
  return unused;
}

FRAME void* long_and_short_sleep(void* unused) {
  Alternate(5000, 50, 0);
  return unused;
}

FRAME void first_half(const struct timespec* end) {
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, end, NULL);
}
FRAME void second_half(const struct timespec* end) {
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, end, NULL);
}

// Its cycle is as long as the mean time between profd's looks.
FRAME void* keep_time(void* unused) {
  for (long half = (long)Milliseconds(CLOCK_MONOTONIC) / 2;; ++half) {
    const struct timespec end = {half / 500, half % 500 * 2000000};
    half % 2 == 0 ? first_half(&end) : second_half(&end);
  }
  return unused;
}

FRAME void* wait_for_ever(void* unused) {
  poll(NULL, 0, -1);
  return unused;
}

FRAME void recurse_and_wait(int depth) {
  char buffer[1024];
  __asm__ volatile("" : : "r"(buffer) : "memory");
  depth > 1 ? recurse_and_wait(depth - 1) : (void)wait_for_ever(NULL);
}

FRAME void* wait_deep_down(void* unused) {
  recurse_and_wait(200);
  return unused;
}

FRAME void* wait_under_alloca(void* unused) {
  __asm__ volatile("" : : "r"(__builtin_alloca(getpid() % 64 + 100)) : "memory");
  wait_for_ever(NULL);
  return unused;
}

FRAME void take_lock(pthread_mutex_t* lock) { pthread_mutex_lock(lock); }

FRAME void* contend(void* unused) {
  for (;;) {
    take_lock(&first_lock);
    work(2);
    pthread_mutex_unlock(&first_lock);
  }
  return unused;
}

FRAME void* spin(void* unused) {
  for (;;) work(100);
  return unused;
}

FRAME void* lock_forwards(void* unused) {
  take_lock(&first_lock);
  pthread_barrier_wait(&both_hold_one);
  take_lock(&second_lock);
  return unused;
}

FRAME void* lock_backwards(void* unused) {
  take_lock(&second_lock);
  pthread_barrier_wait(&both_hold_one);
  take_lock(&first_lock);
  return unused;
}

FRAME void receive(int from) {
  char byte;
  if (read(from, &byte, 1) != 1) exit(2);
}

FRAME void* serve(void* unused) {
  do receive(ping[0]);
  while (write(pong[1], "", 1) == 1);
  return unused;
}

FRAME void* ask(void* unused) {
  while (write(ping[1], "", 1) == 1) receive(pong[0]);
  return unused;
}

FRAME void* live_briefly(void* unused) {
  nap(3);
  return unused;
}

FRAME void* start_brief_threads(void* unused) {
  for (;;) pthread_join(Start("brief", live_briefly), NULL);
  return unused;
}

static void KeepToOneCpu(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof(cpus), &cpus);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    const char* thread;
    void* (*function)(void*);
    int count;
  } threads[] = {{"turns", "turns", take_turns, 1},
                 {"mix", "mix", mix_waits, 1},
                 {"short", "sleeper", two_short_sleeps, 1},
                 {"uneven", "sleeper", long_and_short_sleep, 1},
                 {"timer", "timer", keep_time, 1},
                 {"asleep", "idle", wait_for_ever, 3},
                 {"asleep", "deep", wait_deep_down, 1},
                 {"alloca", "alloca", wait_under_alloca, 1},
                 {"many", "idle", wait_for_ever, 600},
                 {"many", "turns", take_turns, 1},
                 {"contend", "contender", contend, 3},
                 {"crowd", "spinner", spin, 2},
                 {"busy", "spinner", spin, 1},
                 {"private", "spinner", spin, 1},
                 {"deadlock", "forwards", lock_forwards, 1},
                 {"deadlock", "backwards", lock_backwards, 1},
                 {"deadlock", "idle", wait_for_ever, 3},
                 {"ping_pong", "server", serve, 1},
                 {"ping_pong", "client", ask, 1},
                 {"brief", "starter", start_brief_threads, 1}};
  const char* name = argv[argc - 1];
  if (pipe(ping) != 0 || pipe(pong) != 0) return 2;
  pthread_barrier_init(&both_hold_one, NULL, 2);
  if (strcmp(name, "crowd") == 0) KeepToOneCpu();
  for (size_t i = 0; i < sizeof(threads) / sizeof(threads[0]); ++i) {
    for (int n = 0; n < threads[i].count && strcmp(threads[i].name, name) == 0; ++n) {
      Start(threads[i].thread, threads[i].function);
    }
  }
  AwaitGo();
  if (strcmp(name, "private") == 0) prctl(PR_SET_DUMPABLE, 0);
  puts("went");
  fflush(stdout);
  wait_for_ever(NULL);
  return 0;
}
