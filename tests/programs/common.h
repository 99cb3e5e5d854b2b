// What the programs that the tests profile have in common.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A function that keeps its name and its own frame.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

#define INLINE static inline __attribute__((always_inline))

// Lets the test attach before the work starts. Returns the first letter of what it was told.
INLINE char AwaitGo(void) {
  char line[16];
  puts("ready");
  fflush(stdout);
  if (!fgets(line, sizeof(line), stdin)) exit(2);
  return line[0];
}

INLINE double Milliseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

// Each turn waits for the one before, so its speed does not depend on how the loop is aligned.
INLINE void Spin(long turns) {
  unsigned long value = 3;
  for (long turn = 0; turn < turns; ++turn) {
    value *= value;
    __asm__ volatile("" : "+r"(value));
  }
}

// Repeats the next statement for this much of the thread's own CPU time, however busy the host is.
#define FOR_CPU_MS(ms)                                              \
  for (double until = Milliseconds(CLOCK_THREAD_CPUTIME_ID) + (ms); \
       Milliseconds(CLOCK_THREAD_CPUTIME_ID) < until;)

INLINE void Burn(double ms) { FOR_CPU_MS(ms) Spin(200000); }
