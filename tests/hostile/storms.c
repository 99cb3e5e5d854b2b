// Forks, execs, starts threads and maps code as fast as it can, or more often than profd follows.

#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/hostile/hostile.h"

// Each lies beyond the last, with a gap, so that none replaces or joins another.
static char* NextAddress(void) {
  static char* next = (char*)(1UL << 40);
  return next += 2 * CodeBytes();
}

static void Fork(int execs) {
  for (;; SayDoneInTime()) {
    const pid_t child = fork();
    if (child == 0 && execs) execl("/bin/true", "true", NULL);
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
  }
}

// Each child inherits many mappings.
static void StormOfForks(void) {
  const int self = open("/proc/self/exe", O_RDONLY);
  for (int count = 0; count < 20000; ++count) munmap(MapCode(self, NextAddress()), CodeBytes());
  Fork(0);
}

static void StormOfExecs(void) { Fork(1); }

static void* Rename(void* name) {
  prctl(PR_SET_NAME, name);
  return NULL;
}

static void StormOfThreads(void) {
  for (;; SayDoneInTime()) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, Rename, "brief") == 0) pthread_join(thread, NULL);
  }
}

// No program, so nothing is kept of it, and each mapping has it opened again.
static void StormOfMappings(void) {
  const int self = open("/proc/self/exe", O_RDONLY);
  const int junk = open("junk", O_RDWR | O_CREAT, 0644);
  CHECK(ftruncate(junk, (off_t)CodeBytes()) == 0);
  for (long count = 0;; ++count) {
    munmap(MapCode(count % 2 == 0 ? self : junk, NextAddress()), CodeBytes());
    if (count > 100000) SayDoneInTime();
  }
}

static void ManyChildren(void) {
  for (int count = 0; count < 200; ++count) {
    if (fork() != 0) continue;
    Burn(5);
    pause();
  }
  SpinForEver(spin_in_copy);
}

static void ManyFiles(void) {
  for (int number = 0; number < 400; ++number) {
    char path[32];
    snprintf(path, sizeof(path), "file-%d", number);
    const int file = open(path, O_RDWR | O_CREAT, 0644);
    CopySelfTo(file);
    SpinnerIn(MapCode(file, NULL))(1000000);
    close(file);
  }
  SpinForEver(spin_in_copy);
}

int main(int argc, char** argv) {
  static const struct Trick kTricks[] = {{"forks", StormOfForks},
                                         {"execs", StormOfExecs},
                                         {"threads", StormOfThreads},
                                         {"mappings", StormOfMappings},
                                         {"children", ManyChildren},
                                         {"files", ManyFiles},
                                         {NULL, NULL}};
  return Play(kTricks, argv[argc - 1]);
}
