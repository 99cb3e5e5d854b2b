// Uses the SDK in the way that its argument names, until it is killed. A function called InX runs
// only under the user tag X.

#include <stdio.h>
#include <stdlib.h>

#include "agent/sdk/profd.h"

#define SPIN(rounds) \
  for (long i = 0; i < (rounds); ++i) __asm__ volatile("imul %%rax, %%rax" : : : "rax")

__attribute__((noinline, weak)) void InLeft(long rounds) { SPIN(rounds); }
__attribute__((noinline, weak)) void InRight(long rounds) { SPIN(rounds); }
__attribute__((noinline, weak)) void InDefault(long rounds) { SPIN(rounds); }

static void Pause(void) {
  puts("ready");
  fflush(stdout);
  getchar();
}

static void Alternate(long rounds) {
  const profd_tag left = profd_make_tag("Left");
  const profd_tag right = profd_make_tag("Right");
  for (;;) {
    profd_set_user_tag(left);
    InLeft(rounds);
    profd_set_user_tag(right);
    InRight(rounds);
  }
}

static void* RunUntagged(void* unused) {
  for (;;) InDefault(1000000);
  return unused;
}

// A function that never returns.
static void* Generate(void) {
  // push rbp; mov rbp, rsp; pause; jmp to the pause
  static const unsigned char kLoop[] = {0x55, 0x48, 0x89, 0xe5, 0xf3, 0x90, 0xeb, 0xfc};
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memcpy(code, kLoop, sizeof kLoop);
}

static profd_code Publish(void* code, const char* name) {
  return profd_publish_code(code, 8, name, PROFD_CODE_OPTIMIZED, "source.x", 12);
}

// Leaves the SDK as it is in a program that has long run unwatched.
static void Settle(void) {
  for (int i = 0; i < 200000; ++i) profd_set_vm_tag(i % 2 ? PROFD_VM_MANAGED : PROFD_VM_IDLE);
  profd_set_user_tag(profd_make_tag("settled"));
}

// Two processes spin at one address. The child makes no call to the SDK.
static void Fork(void) {
  void* code = Generate();
  const profd_code old = Publish(code, "old");
  Settle();
  Pause();
  if (fork() != 0) {
    // In this order, so that retiring the old code has to spare the new.
    Publish(code, "new");
    profd_retire_code(old);
    profd_set_user_tag(profd_make_tag("parent"));
  }
  ((void (*)(void))code)();
}

// Stands for a policy that refuses the executable mapping by which the SDK announces itself.
static int refuse_marker;
void* RealMmap(void* at, size_t size, int protection, int flags, int fd,
               off_t offset) __asm__("__real_mmap");
void* Mmap(void* at, size_t size, int protection, int flags, int fd,
           off_t offset) __asm__("__wrap_mmap");
void* Mmap(void* at, size_t size, int protection, int flags, int fd, off_t offset) {
  if (refuse_marker && (protection & PROT_EXEC) != 0) return MAP_FAILED;
  return RealMmap(at, size, protection, flags, fd, offset);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "fork") == 0) Fork();
  if (strcmp(mode, "brief") == 0) {
    Pause();
    profd_set_user_tag(profd_make_tag("Left"));
    InLeft(50000000);
    return 0;
  }
  if (strcmp(mode, "fast") == 0) Settle();
  refuse_marker = strcmp(mode, "unannounced") == 0;
  Pause();
  pthread_t thread;
  if (strcmp(mode, "threads") == 0) pthread_create(&thread, NULL, RunUntagged, NULL);
  Alternate(strcmp(mode, "fast") == 0 ? 500 : 50000);
}
