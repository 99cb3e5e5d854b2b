// Ways in which a stack is built. Usage: frames SCENE

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/field/programs/scene.h"

enum { kStackBytes = 16 << 10 };

static __attribute__((aligned(16))) char spare_stack[kStackBytes];

INLINE void Keep(const void* memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

FRAME void leaf(void) { Burn(kSceneMs); }

// NOLINTBEGIN(bugprone-signal-handler): the signals are synchronous.

FRAME void handler(__attribute__((unused)) int number) { leaf(); }

FRAME void outer_handler(__attribute__((unused)) int number) { raise(SIGUSR1); }

FRAME void last_words(__attribute__((unused)) int number) {
  leaf();
  _exit(0);
}

// NOLINTEND(bugprone-signal-handler)

INLINE void RaiseOnto(char* stack) {
  Check(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = kStackBytes}, NULL) == 0, "sigaltstack");
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
}

FRAME void signal_stack_elsewhere(void) { RaiseOnto(spare_stack); }

// The handler's frames then lie above those that it interrupted.
FRAME void signal_stack_in_a_frame(void) {
  char stack[kStackBytes];
  RaiseOnto(stack);
}

FRAME void nested_signals(void) {
  signal(SIGUSR1, handler);
  signal(SIGUSR2, outer_handler);
  raise(SIGUSR2);
}

// The address before its first instruction is another function's.
__attribute__((naked)) FRAME void faults_at_once(void) { __asm__("ud2"); }

FRAME void fault_at_entry(void) {
  signal(SIGILL, last_words);
  faults_at_once();
}

FRAME void call_through_null(void) {
  static void (*volatile nowhere)(void);
  signal(SIGSEGV, last_words);
  nowhere();
}

FRAME void grow(int depth) {
  char buffer[getpid() % 64 + 100 * depth];
  Keep(buffer);
  Keep(__builtin_alloca(sizeof(buffer)));
  depth > 1 ? grow(depth - 1) : leaf();
}

FRAME void variable_frames(void) { grow(3); }

FRAME __attribute__((noreturn)) void never_returns(void) {
  leaf();
  exit(0);
}

// Its return address lies outside it.
FRAME void ends_in_a_call(void) { never_returns(); }

__attribute__((naked)) FRAME void jumps_on(void) { __asm__("jmp leaf"); }

FRAME void tail_call(void) { jumps_on(); }

FRAME void at_exit(void) { leaf(); }

FRAME void exit_handler(void) {
  atexit(at_exit);
  exit(0);
}

// It has a frame pointer, and no unwind table.
void bare(void);
__asm__(
    ".pushsection .text; .type bare, @function\n"
    "bare: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call leaf; leave; ret\n"
    ".size bare, . - bare; .popsection");

FRAME void assembly(void) { bare(); }

FRAME int cloned(__attribute__((unused)) void* unused) {
  leaf();
  return 0;
}

FRAME void bare_clone(void) {
  waitpid(clone(cloned, spare_stack + kStackBytes, CLONE_VM | SIGCHLD, NULL), NULL, 0);
}

FRAME void* on_own_stack(void* unused) {
  leaf();
  return unused;
}

FRAME void thread_with_own_stack(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, malloc(1 << 16), 1 << 16);
  pthread_t thread;
  pthread_create(&thread, &attributes, on_own_stack, NULL);
  pthread_join(thread, NULL);
}

// The scenes from here on spend their time in the change of stacks itself.

static jmp_buf landing;

FRAME void jump_back(void) { _longjmp(landing, 1); }

FRAME void jump_once(void) {
  if (_setjmp(landing) == 0) jump_back();
}

FRAME void long_jumps(void) {
  FOR_CPU_MS(3 * kSceneMs) {
    for (int i = 0; i < 10000; ++i) jump_once();
  }
}

// With LD_BIND_NOT, each call goes through the dynamic linker.
FRAME void lazy_binding(void) {
  FOR_CPU_MS(3 * kSceneMs) {
    for (int i = 0; i < 1000; ++i) Keep(pthread_getspecific(0));
  }
}

static ucontext_t contexts[2];

FRAME void fiber(void) {
  for (;;) swapcontext(&contexts[1], &contexts[0]);
}

FRAME void switch_contexts(void) {
  getcontext(&contexts[1]);
  contexts[1].uc_stack = (stack_t){.ss_sp = spare_stack, .ss_size = kStackBytes};
  makecontext(&contexts[1], fiber, 0);
  FOR_CPU_MS(3 * kSceneMs) {
    for (int i = 0; i < 1000; ++i) swapcontext(&contexts[0], &contexts[1]);
  }
}

int main(int argc, char** argv) {
  const struct Scene scenes[] = {SCENE(signal_stack_elsewhere),
                                 SCENE(signal_stack_in_a_frame),
                                 SCENE(nested_signals),
                                 SCENE(fault_at_entry),
                                 SCENE(call_through_null),
                                 SCENE(variable_frames),
                                 SCENE(ends_in_a_call),
                                 SCENE(tail_call),
                                 SCENE(exit_handler),
                                 SCENE(assembly),
                                 SCENE(bare_clone),
                                 SCENE(thread_with_own_stack),
                                 SCENE(long_jumps),
                                 SCENE(lazy_binding),
                                 SCENE(switch_contexts),
                                 {0}};
  AwaitGo();
  Play(scenes, argv[argc - 1]);
  return 0;
}
