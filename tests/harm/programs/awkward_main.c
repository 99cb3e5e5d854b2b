// Reads commands from stdin and prints "done N." after the Nth. Arguments are commands to run
// before it is "ready". It exits at a wrong result. At an EINTR or a short count it prints
// "disturbed".
//
//   thread HABIT      starts a thread with that habit
//   main HABIT        gives the main thread a habit, between commands
//   restrict NAME     restricts the process now
//   late NAME         starts a thread that will do so, and then allocate
//   fuse MICROSECONDS sets that thread off
//   trip MICROSECONDS the same, but it goes off at once if the main thread gets a tracer
//   reserve           grows glibc's heap, so that later commands need no new memory
//   allocate          allocates enough to be sampled, with no system call after `reserve`
//   pile              allocates and frees three blocks of 9,000,000 bytes
//   check             waits until every thread has made progress
//   paint LABEL       measures the allocator's use of the stack
//   exec PATH         runs another copy of this program
//   user              prints the effective user
//   exit

#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

struct Worker {
  const struct Habit* habit;
  uint64_t signal_mask;
  atomic_ulong rounds;
};

// The first is the main thread.
static struct Worker workers[16];
static int worker_count = 1;
static sem_t prepared;

static char late_restriction[32];
static sem_t fuse_lit;
static int fuse_microseconds;
static bool trips_on_tracer;

void Say(const char* format, ...) {
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(line, sizeof(line) - 1, format, arguments);
  va_end(arguments);
  line[length] = '\n';
  if (write(STDOUT_FILENO, line, length + 1) < 0) _exit(3);
}

void Require(bool condition, const char* what) {
  if (condition) return;
  Say("wrong: %s", what);
  _exit(2);
}

// Each thread has a mask of its own. SIGALRM is for the habit that unblocks it.
static void SetSignalMask(struct Worker* worker) {
  worker->signal_mask = 1UL << (SIGALRM - 1) | 1UL << (SIGRTMIN + (worker - workers));
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &worker->signal_mask, NULL, sizeof(uint64_t));
}

static void RunRound(struct Worker* worker) {
  if (worker->habit != NULL) worker->habit->round();
  uint64_t mask = 0;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask));
  Require(mask == worker->signal_mask, "a thread's signal mask");
  ++worker->rounds;
}

static void* RunWorker(void* argument) {
  struct Worker* worker = argument;
  SetSignalMask(worker);
  AllocateAndCheck();
  if (worker->habit->prepare != NULL) worker->habit->prepare();
  sem_post(&prepared);
  for (;;) RunRound(worker);
  return NULL;
}

static void StartWorker(const struct Habit* habit) {
  struct Worker* worker = &workers[worker_count++];
  worker->habit = habit;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread;
  Require(pthread_create(&thread, &attributes, RunWorker, worker) == 0, "pthread_create");
  sem_wait(&prepared);
}

static const struct Habit* FindHabit(const char* name) {
  const struct Habit* tables[] = {kStackHabits, kWaitHabits, kWorkHabits};
  for (int i = 0; i < 3; ++i) {
    for (const struct Habit* habit = tables[i]; habit->name != NULL; ++habit) {
      if (strcmp(habit->name, name) == 0) return habit;
    }
  }
  Say("no habit is named %s", name);
  _exit(2);
}

static void BurnFuse(void) {
  if (!trips_on_tracer) {
    usleep(fuse_microseconds);
    return;
  }
  const int file = open("/proc/self/status", O_RDONLY);
  char status[512] = "";
  // The kernel makes each of these sleeps last about 100 microseconds.
  for (int left = fuse_microseconds; left > 0; left -= 100) {
    Require(pread(file, status, sizeof(status) - 1, 0) > 0, "a read of its status");
    if (strstr(status, "TracerPid:\t0") == NULL) break;
    usleep(40);
  }
  close(file);
}

static void RestrictLate(void) {
  if (late_restriction[0] != '\0') {
    Require(sem_wait(&fuse_lit) == 0, "sem_wait");
    BurnFuse();
    Restrict(late_restriction);
    late_restriction[0] = '\0';
  }
  AllocateLarge();
  usleep(1000);
}

static void AwaitProgress(void) {
  AllocateAndCheck();
  uint64_t before[sizeof(workers) / sizeof(workers[0])] = {0};
  for (int i = 1; i < worker_count; ++i) before[i] = workers[i].rounds;
  RunRound(&workers[0]);
  for (int i = 1; i < worker_count; ++i) {
    while (workers[i].rounds < before[i] + 2) usleep(500);
  }
}

__attribute__((noinline)) static void Pile(void) {
  for (int i = 0; i < 3; ++i) {
    void* block = malloc(9000000);
    Require(block != NULL, "a large malloc");
    free(block);
  }
}

// A static jemalloc lacks it, and could not be linked beside glibc's.
#pragma weak mallopt

static void Reserve(void) {
  if (mallopt == NULL) return;
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  free(malloc(10 << 20));
}

static void Run(char* line) {
  static const struct Habit kLate = {"late", RestrictLate};
  char* argument = line;
  const char* word = strsep(&argument, " ");
  if (argument == NULL) argument = "";
  if (strcmp(word, "thread") == 0) {
    StartWorker(FindHabit(argument));
  } else if (strcmp(word, "main") == 0) {
    workers[0].habit = FindHabit(argument);
    if (workers[0].habit->prepare != NULL) workers[0].habit->prepare();
  } else if (strcmp(word, "restrict") == 0) {
    Restrict(argument);
  } else if (strcmp(word, "late") == 0) {
    snprintf(late_restriction, sizeof(late_restriction), "%s", argument);
    StartWorker(&kLate);
  } else if (strcmp(word, "fuse") == 0 || strcmp(word, "trip") == 0) {
    trips_on_tracer = strcmp(word, "trip") == 0;
    fuse_microseconds = strtol(argument, NULL, 10);
    sem_post(&fuse_lit);
  } else if (strcmp(word, "reserve") == 0) {
    Reserve();
  } else if (strcmp(word, "allocate") == 0) {
    for (int i = 0; i < 200; ++i) AllocateLarge();
  } else if (strcmp(word, "pile") == 0) {
    Pile();
  } else if (strcmp(word, "check") == 0) {
    AwaitProgress();
  } else if (strcmp(word, "paint") == 0) {
    ReportStackUse(argument);
  } else if (strcmp(word, "exec") == 0) {
    execl(argument, argument, "user", NULL);
    Require(false, "exec");
  } else if (strcmp(word, "user") == 0) {
    Say("effective user %d", geteuid());
  } else {
    Require(strcmp(word, "exit") == 0, "an unknown command");
    exit(0);
  }
}

static bool ReadLine(char* line, int size) {
  char byte = 0;
  while (workers[0].habit != NULL && recv(STDIN_FILENO, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0) {
    RunRound(&workers[0]);
  }
  for (int i = 0; i < size; ++i) {
    const ssize_t count = read(STDIN_FILENO, &line[i], 1);
    Require(count >= 0, "a read of stdin");
    if (count == 0) return false;
    if (line[i] != '\n') continue;
    line[i] = '\0';
    return true;
  }
  return false;
}

int main(int argc, char** argv) {
  sem_init(&prepared, 0, 0);
  sem_init(&fuse_lit, 0, 0);
  SetSignalMask(&workers[0]);
  AllocateAndCheck();
  for (int i = 1; i < argc; ++i) Run(argv[i]);
  Say("ready");
  char line[512];
  for (int count = 1; ReadLine(line, sizeof(line)); ++count) {
    Run(line);
    Say("done %d.", count);
  }
}
