// Stacks that are hard to walk. Usage: stacks FUNCTION

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/common.h"

INLINE void Touch(char* buffer, size_t size) {
  memset(buffer, 1, size);
  __asm__ volatile("" : : "r"(buffer) : "memory");
}

FRAME void leaf(void) { Burn(150); }

FRAME void recurse(int depth) {
  char buffer[1024];
  Touch(buffer, sizeof(buffer));
  depth > 1 ? recurse(depth - 1) : leaf();
}

FRAME void deep(void) { recurse(200); }

FRAME void shallow(void) { recurse(20); }

FRAME void huge(void) {
  char buffer[100 * 1024];
  Touch(buffer, sizeof(buffer));
  leaf();
}

// Its frame is found through a pointer that is itself on the stack.
FRAME void realigned(void) {
  __attribute__((aligned(256))) char buffer[256];
  Touch(buffer, sizeof(buffer));
  Touch(__builtin_alloca(getpid() % 64 + 1), 1);
  leaf();
}

FRAME void overwrite_rbx(void) {
  __asm__ volatile("xor %%ebx, %%ebx" : : : "rbx");
  leaf();
}

// Its frame is found through a register that its callee has saved, as the dynamic linker's is.
void based_on_rbx(void);
__asm__(
    ".pushsection .text\n"
    ".type based_on_rbx, @function\n"
    "based_on_rbx: .cfi_startproc\n"
    "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
    "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
    "and $-256, %rsp\n"
    "call overwrite_rbx\n"
    "mov %rbx, %rsp; .cfi_def_cfa_register %rsp\n"
    "pop %rbx; .cfi_def_cfa_offset 8\n"
    "ret; .cfi_endproc\n"
    ".size based_on_rbx, . - based_on_rbx\n"
    ".popsection");

FRAME void read_clock(void) {
  struct timespec time;
  FOR_CPU_MS(300) {
    for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC, &time);
  }
}

FRAME void call_kernel(void) {
  FOR_CPU_MS(300) {
    static char zeros[1 << 20];
    syscall(SYS_getrandom, zeros, sizeof(zeros), 0);
  }
}

FRAME void vfork_often(void) {
  FOR_CPU_MS(300) {
    const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
  }
}

static volatile sig_atomic_t handled;

FRAME void handler(int number) {
  leaf();  // NOLINT(bugprone-signal-handler)
  handled = number;
}

FRAME void interrupted(void) {
  while (!handled) continue;
}

FRAME void handle_signal(void) {
  signal(SIGALRM, handler);
  ualarm(50000, 0);
  interrupted();
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*function)(void);
  } choices[] = {{"deep", deep},
                 {"shallow", shallow},
                 {"huge", huge},
                 {"realigned", realigned},
                 {"based_on_rbx", based_on_rbx},
                 {"read_clock", read_clock},
                 {"call_kernel", call_kernel},
                 {"vfork_often", vfork_often},
                 {"handle_signal", handle_signal}};
  AwaitGo();
  for (size_t i = 0; i < sizeof(choices) / sizeof(choices[0]); ++i) {
    if (strcmp(choices[i].name, argv[argc - 1]) == 0) choices[i].function();
  }
  return 0;
}
