// Calls a function through code that is shaped and named as profd's heap hook is, and lingers in
// each part of it. With an argument, it calls malloc instead. A forked child does the same. Usage:
// hooked [malloc]

#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/common.h"

extern const char hook_start[], hook_end[], allocator_body[];

// The allocator uses rbp for a list, as code without a frame pointer may.
__asm__(
    ".macro linger\n"
    "  mov $2000, %ecx\n"
    "9: imul %eax, %eax\n"
    "  dec %ecx\n"
    "  jnz 9b\n"
    ".endm\n"
    ".text\n"
    ".type allocator, @function\n"
    "allocator: .cfi_startproc\n"
    "  .cfi_def_cfa_offset 48\n"
    "  .cfi_offset rbp, -16\n"
    "allocator_body:\n"
    "  mov %rsp, %rbp\n"
    "  mov (%rbp), %rbp\n"
    "  add $32, %rsp\n"
    "  .cfi_def_cfa_offset 16\n"
    "  pop %rbp\n"
    "  .cfi_def_cfa_offset 8\n"
    "  .cfi_restore rbp\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".size allocator, . - allocator\n"
    ".section .rodata\n"
    "hook_start:\n"
    "  linger\n"
    "  push %rbp\n"
    "  mov %rsp, %rbp\n"
    "  linger\n"
    "  call *%rdi\n"
    "  pop %rbp\n"
    "  linger\n"
    "  push %rbp\n"
    "  push %rbx\n"
    "  xor %ebp, %ebp\n"
    "  linger\n"
    "  sub $24, %rsp\n"
    "  linger\n"
    "  .byte 0xe9, 0, 0, 0, 0\n"
    "hook_end:\n"
    ".text\n");

typedef void (*Hook)(void (*callee)(void));

// The program is not position-independent, so a jump from the first 2 GiB reaches it.
static Hook MapHook(void) {
  const size_t size = hook_end - hook_start;
  const int fd = memfd_create("profd-heap", 0);
  if (write(fd, hook_start, size) != (ssize_t)size) exit(1);
  char* code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_32BIT, fd, 0);
  const int32_t jump = (intptr_t)allocator_body - (intptr_t)(code + size);
  if (pwrite(fd, &jump, sizeof(jump), size - sizeof(jump)) != sizeof(jump)) exit(1);
  close(fd);
  return (Hook)code;
}

FRAME static void callee(void) { Spin(2000); }

FRAME void caller(Hook hook) {
  for (int i = 0; i < 1000; ++i) {
    if (hook != NULL) {
      hook(callee);
    } else {
      void* volatile block = malloc(64);
      free(block);
    }
  }
}

FRAME void outer(Hook hook) { FOR_CPU_MS(300) caller(hook); }

int main(int argc, char** argv) {
  (void)argv;
  const Hook hook = argc == 1 ? MapHook() : NULL;
  AwaitGo();
  outer(hook);
  const pid_t child = fork();
  if (child == 0) {
    outer(hook);
    printf("child %d has run\n", getpid());
    AwaitGo();
    return 0;
  }
  return waitpid(child, NULL, 0) != child;
}
