// Works and sleeps by turns on a stack of its own making. Usage: fibers ucontext|null|planted

#include <stdint.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/common.h"

FRAME void work(void) { Spin(4000000); }

FRAME void fiber(void) {
  for (;;) {
    work();
    usleep(1000);
  }
}

FRAME void fiber_exit(void) { exit(2); }

// As fiber libraries do: the entry finds `return_address` on top of an empty stack.
INLINE void JumpOnto(uintptr_t* top, uintptr_t return_address) {
  top[-1] = return_address;
  __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(top - 1), "r"(fiber) : "memory");
}

// The stack lies in this frame, so a walk that runs over its end could find main.
FRAME void schedule(const char* kind) {
  __attribute__((aligned(16))) uintptr_t stack[2048];
  uintptr_t* const top = stack + sizeof(stack) / sizeof(stack[0]);
  if (strcmp(kind, "null") == 0) JumpOnto(top, 0);
  if (strcmp(kind, "planted") == 0) JumpOnto(top, (uintptr_t)fiber_exit);
  ucontext_t scheduler;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
  context.uc_link = &scheduler;
  makecontext(&context, fiber, 0);
  swapcontext(&scheduler, &context);
}

int main(int argc, char** argv) {
  puts("ready");
  fflush(stdout);
  schedule(argv[argc - 1]);
  return 0;
}
