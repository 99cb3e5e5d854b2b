// Threads and children that come and go. Usage: family fork|threads|churn|crowd|orphan

#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/common.h"

FRAME void in_parent(void) { Burn(200); }
FRAME void in_child(void) { Burn(200); }

static pthread_t Start(void* (*function)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, argument) != 0) exit(1);
  return thread;
}

FRAME void* worker(void* name) {
  pthread_setname_np(pthread_self(), name);
  Burn(200);
  return NULL;
}

FRAME void* early_worker(void* name) {
  AwaitGo();
  return worker(name);
}

FRAME void* busy(void* unused) {
  while (unused == NULL) Burn(1);
  return NULL;
}

FRAME void* idle(void* unused) {
  pause();
  return unused;
}

// Each link starts the next, so that an attach must catch the chain as it moves.
FRAME void* chain_link(void* unused) {
  pthread_detach(pthread_self());
  Burn(0.9);
  Start(chain_link, unused);
  return NULL;
}

// Goes on after the first thread has exited.
FRAME void* survivor(void* first) {
  pthread_join(*(pthread_t*)first, NULL);
  early_worker("survivor");
  exit(0);
}

static void Fork(void) {
  AwaitGo();
  const pid_t child = fork();
  if (child == 0) {
    in_child();
    _exit(0);
  }
  printf("child %d\n", child);
  in_parent();
  waitpid(child, NULL, 0);
}

int main(int argc, char** argv) {
  const char* scene = argv[argc - 1];
  if (strcmp(scene, "fork") == 0) {
    Fork();
  } else if (strcmp(scene, "threads") == 0) {
    pthread_join(Start(early_worker, "before"), NULL);
    pthread_join(Start(worker, "after"), NULL);
  } else if (strcmp(scene, "churn") == 0) {
    for (int i = 0; i < 8; ++i) Start(busy, NULL);
    Start(chain_link, NULL);
    AwaitGo();
  } else if (strcmp(scene, "crowd") == 0) {
    for (int i = 0; i < 600; ++i) Start(idle, NULL);
    early_worker("crowd");
  } else if (strcmp(scene, "orphan") == 0) {
    static pthread_t first;
    first = pthread_self();
    Start(survivor, &first);
    pthread_exit(NULL);
  }
  return 0;
}
