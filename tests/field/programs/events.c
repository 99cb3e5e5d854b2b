// Orders in which threads and processes come and go. In each, one of them runs `work` and then
// prints its process id. Usage: events SCENE

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/field/programs/scene.h"

static char* again[] = {NULL, "execed", NULL};
static pthread_t first_thread;

FRAME void work(void) {
  Burn(kSceneMs);
  dprintf(STDOUT_FILENO, "worked in %d\n", getpid());
}

FRAME void before_work(void) { Burn(kSceneMs); }

static pthread_t Start(void* (*function)(void*)) {
  pthread_t thread;
  Check(pthread_create(&thread, NULL, function, NULL) == 0, "pthread_create");
  return thread;
}

static void Exec(void) { Check(execv(again[0], again) == 0, "execv"); }

static void WorkAndEnd(void) {
  work();
  _exit(0);
}

static void ForkAndWait(void (*child)(void)) {
  if (fork() == 0) child();
  wait(NULL);
}

static void vfork_then_exec(void) {
  if (vfork() == 0) Exec();  // NOLINT(bugprone-unsafe-functions)
  wait(NULL);
}

static void work_inside_vfork(void) {
  if (vfork() == 0) WorkAndEnd();  // NOLINT(bugprone-unsafe-functions)
  wait(NULL);
}

static void spawn(void) {
  Check(posix_spawn(NULL, again[0], NULL, NULL, again, environ) == 0, "posix_spawn");
  wait(NULL);
}

static void Daemonize(void) {
  setsid();
  fork() == 0 ? WorkAndEnd() : _exit(0);
}

static void double_fork(void) { ForkAndWait(Daemonize); }

static void parent_exits_first(void) {
  if (fork() == 0) WorkAndEnd();
}

static void* Fork(void* unused) {
  ForkAndWait(WorkAndEnd);
  return unused;
}

static void fork_from_a_thread(void) { pthread_join(Start(Fork), NULL); }

static void* WorkAlone(void* unused) {
  pthread_join(first_thread, NULL);
  work();
  return unused;
}

static void* ForkAlone(void* unused) {
  pthread_join(first_thread, NULL);
  return Fork(unused);
}

static void* ExecAlone(void* unused) {
  pthread_join(first_thread, NULL);
  Exec();
  return unused;
}

static void LeaveTo(void* (*successor)(void*)) {
  first_thread = pthread_self();
  Start(successor);
  pthread_exit(NULL);
}

static void leader_exits(void) { LeaveTo(WorkAlone); }
static void leader_exits_then_fork(void) { LeaveTo(ForkAlone); }
static void leader_exits_then_exec(void) { LeaveTo(ExecAlone); }

static void* SpinForEver(void* unused) {
  while (unused == NULL) Spin(1000);
  return NULL;
}

static void exec_among_threads(void) {
  for (int i = 0; i < 4; ++i) Start(SpinForEver);
  Exec();
}

static void failed_exec(void) {
  execv("/", again);
  work();
}

static void rename_thread(void) {
  before_work();
  pthread_setname_np(pthread_self(), "re) named\n");
  work();
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(vfork_then_exec),
                                 SCENE(work_inside_vfork),
                                 SCENE(spawn),
                                 SCENE(double_fork),
                                 SCENE(parent_exits_first),
                                 SCENE(fork_from_a_thread),
                                 SCENE(leader_exits),
                                 SCENE(leader_exits_then_fork),
                                 SCENE(leader_exits_then_exec),
                                 SCENE(exec_among_threads),
                                 SCENE(failed_exec),
                                 SCENE(rename_thread),
                                 {0}};
  again[0] = argv[0];
  if (strcmp(argv[argc - 1], again[1]) == 0) WorkAndEnd();
  AwaitGo();
  Play(scenes, argv[argc - 1]);
  return 0;
}
