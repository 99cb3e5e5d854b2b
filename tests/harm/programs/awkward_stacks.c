// Habits that allocate on unusual stacks.

#define _GNU_SOURCE
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

enum { kPage = 4096 };

uintptr_t CallOnStack(uintptr_t first, uintptr_t second, uintptr_t third, void* function,
                      char* top);

// Between two guard pages.
static char* NewStack(size_t size) {
  char* pages = mmap(NULL, size + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(pages != MAP_FAILED && mprotect(pages + kPage, size, PROT_READ | PROT_WRITE) == 0,
          "a new stack");
  return pages + kPage;
}

static void RunCoroutine(void) {
  AllocateLarge();
  AllocateAndCheck();
  usleep(300);
}

// The stacks are carved from the thread's own, so guard pages lie between them and its top.
static void RunCoroutines(void) {
  enum { kCount = 4, kSize = 32768 };
  _Alignas(kPage) char pool[kCount][kPage + kSize];
  for (int i = 0; i < kCount; ++i) Require(mprotect(pool[i], kPage, PROT_NONE) == 0, "mprotect");
  for (volatile int i = 0; i < kCount; ++i) {
    ucontext_t scheduler;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = pool[i] + kPage, .ss_size = kSize};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, RunCoroutine, 0);
    swapcontext(&scheduler, &coroutine);
  }
  Require(mprotect(pool, sizeof(pool), PROT_READ | PROT_WRITE) == 0, "mprotect");
}

enum { kPaintedSize = 4 * kPage, kPaint = 0xa5 };

// Sets `used` to the bytes of stack that the function wrote below its return address.
static uintptr_t CallPainted(void* function, uintptr_t first, uintptr_t second, uintptr_t third,
                             size_t* used) {
  static char* stack;
  if (stack == NULL) stack = NewStack(kPaintedSize);
  memset(stack, kPaint, kPaintedSize);
  const uintptr_t result = CallOnStack(first, second, third, function, stack + kPaintedSize);
  const uint64_t* word = (const uint64_t*)stack;
  while (*word == kPaint * 0x0101010101010101UL) ++word;
  *used = stack + kPaintedSize - sizeof(void*) - (const char*)word;
  return result;
}

static _Thread_local char* top_for_malloc;
static _Thread_local char* top_for_free;

// With no more room above the guard page than profd promises to need.
static char* TinyStack(size_t used_alone) {
  const size_t room = sizeof(void*) + (used_alone < 64 ? 128 : used_alone + 64);
  return NewStack(kPage) + ((room + 15) & -16);
}

// For glibc, which does the same at each of these calls but the first.
static void PrepareTinyStacks(void) {
  free(malloc(1000));
  size_t used = 0;
  const uintptr_t block = CallPainted(malloc, 1000, 0, 0, &used);
  top_for_malloc = TinyStack(used);
  CallPainted(free, block, 0, 0, &used);
  top_for_free = TinyStack(used);
}

static void RunOnTinyStacks(void) {
  for (int i = 0; i < 300; ++i) {
    const uintptr_t block = CallOnStack(1000, 0, 0, malloc, top_for_malloc);
    Require(block != 0, "malloc on a tiny stack");
    CallOnStack(block, 0, 0, free, top_for_free);
  }
  usleep(300);
}

static atomic_ulong alarms;

// Each alarm sets the next, so one that is lost ends them all.
static void SetAlarm(void) {
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

static void OnAlarm(int number) {
  (void)number;
  // It interrupts no allocation of this thread.
  // NOLINTBEGIN(bugprone-signal-handler)
  if (++alarms % 4 == 0) AllocateLarge();
  AllocateAndCheck();
  SetAlarm();
  // NOLINTEND(bugprone-signal-handler)
}

static void PrepareSignalStack(void) {
  const size_t size = (getauxval(AT_MINSIGSTKSZ) + 4 * kPage) & -kPage;
  Require(sigaltstack(&(stack_t){.ss_sp = NewStack(size), .ss_size = size}, NULL) == 0,
          "sigaltstack");
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = OnAlarm, .sa_flags = SA_ONSTACK}, NULL);
  SetAlarm();
}

static void TakeAlarms(void) {
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  const uint64_t goal = alarms + 8;
  pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
  for (int naps = 0; alarms < goal; ++naps) {
    Require(naps < 20000, "a signal was lost");
    CheckRegisters();
    usleep(100);
  }
  pthread_sigmask(SIG_BLOCK, &alarm, NULL);
}

const struct Habit kStackHabits[] = {
    {"coroutines", RunCoroutines},
    {"tiny-stack", RunOnTinyStacks, PrepareTinyStacks},
    {"signal-stack", TakeAlarms, PrepareSignalStack},
    {NULL},
};

enum { kCalls = 1001 };

// How many calls of one function used each number of bytes.
struct Usage {
  const char* name;
  void* function;
  uint16_t calls[kPaintedSize];
};

static uintptr_t Measure(struct Usage* usage, uintptr_t first, uintptr_t second, uintptr_t third) {
  size_t used = 0;
  const uintptr_t result = CallPainted(usage->function, first, second, third, &used);
  ++usage->calls[used];
  return result;
}

// These are there if the allocator brings them.
__attribute__((weak)) void* OperatorNew(size_t size) __asm__("_Znwm");
__attribute__((weak)) void OperatorDelete(void* block) __asm__("_ZdlPv");

void ReportStackUse(const char* label) {
  enum { kMalloc, kCalloc, kRealloc, kAligned, kPosix, kFree, kNew, kDelete, kFunctions };
  struct Usage usages[kFunctions] = {
      {"malloc", malloc},
      {"calloc", calloc},
      {"realloc", realloc},
      {"aligned_alloc", aligned_alloc},
      {"posix_memalign", posix_memalign},
      {"free", free},
      {"new", OperatorNew},
      {"delete", OperatorDelete},
  };
  for (int i = 0; i < kCalls; ++i) {
    uintptr_t block = Measure(&usages[kMalloc], 1000, 0, 0);
    block = Measure(&usages[kRealloc], block, 999, 0);
    Measure(&usages[kFree], block, 0, 0);
    free((void*)Measure(&usages[kCalloc], 10, 10, 0));
    free((void*)Measure(&usages[kAligned], 16, 992, 0));
    Measure(&usages[kPosix], (uintptr_t)&block, 16, 992);
    free((void*)block);
    if (OperatorNew == NULL) continue;
    Measure(&usages[kDelete], Measure(&usages[kNew], 1000, 0, 0), 0, 0);
  }
  for (const struct Usage* usage = usages; usage < usages + kFunctions; ++usage) {
    int median = 0;
    int most = 0;
    for (int bytes = 0, seen = 0; bytes < kPaintedSize; seen += usage->calls[bytes++]) {
      if (usage->calls[bytes] == 0) continue;
      if (seen <= kCalls / 2) median = bytes;
      most = bytes;
    }
    Say("stack %s %s: %d %d", label, usage->name, median, most);
  }
}
