// Generates three functions, where a calls b and b calls c. It prints their addresses for the test
// to publish, and runs them for a while on each line of input.

#include <string.h>
#include <sys/mman.h>

#include "tests/programs/common.h"

enum { kSlot = 0x40 };

static const unsigned char kLoop[] = {
    0x55,                          // push rbp
    0x48, 0x89, 0xe5,              // mov rbp, rsp
    0x53,                          // push rbx
    0x53,                          // push rbx
    0xbb, 0x00, 0x01, 0x00, 0x00,  // mov ebx, 256
    0xe8, 0x30, 0x00, 0x00, 0x00,  // call the next slot
    0xff, 0xcb,                    // dec ebx
    0x75, 0xf7,                    // jnz the call
    0x48, 0x8b, 0x5d, 0xf8,        // mov rbx, [rbp-8]
    0xc9,                          // leave
    0xc3,                          // ret
};

static const unsigned char kEmpty[] = {
    0x55,              // push rbp
    0x48, 0x89, 0xe5,  // mov rbp, rsp
    0x5d,              // pop rbp
    0xc3,              // ret
};

FRAME void enter(void (*generated)(void)) { FOR_CPU_MS(250) generated(); }

int main(void) {
  unsigned char* code = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kLoop, sizeof(kLoop));
  memcpy(code + kSlot, kLoop, sizeof(kLoop));
  memcpy(code + 2 * kSlot, kEmpty, sizeof(kEmpty));
  if (mprotect(code, 4096, PROT_READ | PROT_EXEC) != 0) return 1;
  printf("code at %lx\n", (unsigned long)code);
  for (int run = 1;; ++run) {
    // The kernel reports this as a new mapping.
    if (AwaitGo() == 'p') mprotect(code, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    enter((void (*)(void))code);
    printf("finished run %d\n", run);
  }
}
