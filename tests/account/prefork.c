// A server whose work is all in processes from before the attach: a worker, and a helper that is
// the worker's child. Once told to, the worker changes its title, forks a late child, and all three
// run for 300 ms. They then wait to be killed.

#include <string.h>
#include <unistd.h>

#include "tests/programs/common.h"

static int go[2];
static int done[2];

FRAME void in_worker(void) { Burn(300); }
FRAME void in_helper(void) { Burn(300); }
FRAME void in_late_child(void) { Burn(300); }

static void Await(int fd) {
  char byte = 0;
  if (read(fd, &byte, 1) != 1) _exit(0);
}

static void Signal(int fd) {
  if (write(fd, "x", 1) != 1) _exit(1);
}

static void Finish(void) {
  Signal(done[1]);
  for (;;) pause();
}

static void Worker(char* title) {
  const pid_t helper = fork();
  if (helper == 0) {
    Await(go[0]);
    in_helper();
    Finish();
  }
  printf("worker %d\nhelper %d\n", getpid(), helper);
  fflush(stdout);
  Signal(done[1]);
  Await(go[0]);
  const size_t room = strlen(title);
  memset(title, 0, room);
  snprintf(title, room, "prefork: busy");
  if (fork() == 0) {
    in_late_child();
  } else {
    in_worker();
  }
  Finish();
}

int main(int argc, char** argv) {
  if (argc != 1 || pipe(go) != 0 || pipe(done) != 0) return 2;
  if (fork() == 0) Worker(argv[0]);
  Await(done[0]);
  AwaitGo();
  for (int i = 0; i < 2; ++i) Signal(go[1]);
  for (int i = 0; i < 3; ++i) Await(done[0]);
  puts("finished");
  AwaitGo();
  return 0;
}
