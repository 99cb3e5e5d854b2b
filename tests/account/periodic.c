// periodic spin|timer|sleep|poll CYCLE_US MILLISECONDS
//
// Each cycle works in two halves: all of the cycle with `spin`, and otherwise a fifth of it, after
// an absolute timer, a relative sleep or a poll's timeout. Prints the part of its work that was in
// the first half, and its CPU milliseconds.

#define _GNU_SOURCE
#include <poll.h>
#include <string.h>

#include "tests/programs/common.h"

INLINE long Nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINE struct timespec ToTimespec(long nanos) {
  return (struct timespec){nanos / 1000000000, nanos % 1000000000};
}

INLINE long TurnsUntil(long end) {
  long turns = 0;
  for (; Nanoseconds() < end; ++turns) Spin(300);
  return turns;
}

FRAME long first_half(long end) { return TurnsUntil(end); }
FRAME long second_half(long end) { return TurnsUntil(end); }

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int spins = strcmp(argv[1], "spin") == 0;
  const long cycle = strtol(argv[2], NULL, 10) * 1000;
  const long work = spins ? cycle : cycle / 5;
  const struct timespec rest = ToTimespec(cycle - work);
  AwaitGo();
  const double cpu_before = Milliseconds(CLOCK_PROCESS_CPUTIME_ID);
  long first = 0;
  long second = 0;
  const long end = Nanoseconds() + strtol(argv[3], NULL, 10) * 1000000;
  for (long due = Nanoseconds(); Nanoseconds() < end; due += cycle) {
    const struct timespec at = ToTimespec(due);
    if (strcmp(argv[1], "timer") == 0) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
    if (strcmp(argv[1], "sleep") == 0) nanosleep(&rest, NULL);
    if (strcmp(argv[1], "poll") == 0) ppoll(NULL, 0, &rest, NULL);
    const long start = spins ? due : Nanoseconds();
    first += first_half(start + work / 2);
    second += second_half(start + work);
  }
  printf("truth %f %f\n", (double)first / (double)(first + second),
         Milliseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_before);
  return 0;
}
