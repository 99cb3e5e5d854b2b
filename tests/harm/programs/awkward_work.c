// Habits that keep a thread running, or make new threads and processes.

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

void AllocateAndCheck(void) {
  errno = EDOM;
  char* zeroed = calloc(3, 8);
  Require(zeroed != NULL && zeroed[0] == 0 && zeroed[23] == 0, "calloc");
  memset(zeroed, 'x', 24);
  char* grown = realloc(zeroed, 40);
  Require(grown != NULL && grown[0] == 'x' && grown[23] == 'x', "realloc");
  void* aligned = NULL;
  Require(posix_memalign(&aligned, 64, 8) == 0 && (uintptr_t)aligned % 64 == 0, "posix_memalign");
  free(malloc(8));
  free(aligned);
  free(grown);
  Require(errno == EDOM, "errno");
}

void AllocateLarge(void) {
  enum { kSize = 100000 };
  char* block = malloc(kSize);
  Require(block != NULL, "malloc");
  block[0] = block[kSize - 1] = 1;
  free(block);
}

bool RegistersHold(void);

void CheckRegisters(void) { Require(RegistersHold(), "a register, a flag or the red zone"); }

static void Spin(void) {
  for (int i = 0; i < 100; ++i) AllocateAndCheck();
  CheckRegisters();
}

static void Work(void) {
  Spin();
  usleep(100);
}

static void AwaitChild(pid_t child) {
  int status = -1;
  Require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child's exit");
}

static void Fork(void) {
  const pid_t child = fork();
  if (child == 0) {
    for (int i = 0; i < 10; ++i) AllocateLarge();
    AllocateAndCheck();
    _exit(0);
  }
  AllocateAndCheck();
  AwaitChild(child);
}

// The child shares the memory until its exec, and the parent cannot be stopped meanwhile.
static void Spawn(void) {
  char* arguments[] = {"true", NULL};
  char* environment[] = {NULL};
  pid_t child = 0;
  Require(posix_spawn(&child, "/bin/true", NULL, NULL, arguments, environment) == 0, "posix_spawn");
  AwaitChild(child);
}

static void* LiveBriefly(void* argument) {
  Spin();
  return argument;
}

static void MakeThread(void) {
  pthread_t thread;
  Require(pthread_create(&thread, NULL, LiveBriefly, NULL) == 0, "pthread_create");
  pthread_join(thread, NULL);
}

const struct Habit kWorkHabits[] = {
    {"spin", Spin},    {"work", Work},          {"forks", Fork},
    {"spawns", Spawn}, {"threads", MakeThread}, {NULL},
};
