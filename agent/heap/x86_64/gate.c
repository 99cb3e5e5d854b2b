// Preloaded into a launched command. Before any other constructor runs, it waits while profd hooks
// the allocator. It defines no symbol and needs no library, and in any process that profd is not
// waiting for, it does nothing.

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

enum { kLongestWaitMs = 10000, kLongestPath = 256 };

static long SystemCall(long number, long first, long second, long third) {
  long result = 0;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"(number), "D"(first), "S"(second), "d"(third)
                   : "rcx", "r11", "memory");
  return result;
}

static long Open(const char* path, int flags) {
  long result = 0;
  register long mode __asm__("r10") = 0;
  __asm__ volatile("syscall"
                   : "=a"(result)
                   : "a"((long)SYS_openat), "D"((long)AT_FDCWD), "S"(path),
                     "d"((long)(flags | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW)), "r"(mode)
                   : "rcx", "r11", "memory");
  return result;
}

static const char* FindPrefix(char** environment) {
  for (; *environment != 0; ++environment) {
    const char* name = "PROFD_HEAP_GATE=";
    const char* entry = *environment;
    while (*name != '\0' && *name == *entry) ++name, ++entry;
    if (*name == '\0') return entry;
  }
  return 0;
}

// The gate is a FIFO at $PROFD_HEAP_GATE followed by the process id. profd reads it, and closes it
// to let the process go, which its death does too.
__attribute__((constructor)) static void WaitAtGate(int argc, char** argv, char** environment) {
  (void)argc, (void)argv;
  const char* prefix = environment != 0 ? FindPrefix(environment) : 0;
  if (prefix == 0) return;
  char path[kLongestPath + 16];
  int length = 0;
  while (*prefix != '\0' && length < kLongestPath) path[length++] = *prefix++;
  const long pid = SystemCall(SYS_getpid, 0, 0, 0);
  for (long power = 1000000000; power != 0; power /= 10) {
    if (pid >= power) path[length++] = (char)('0' + pid / power % 10);
  }
  path[length] = '\0';

  struct pollfd gate = {.fd = (int)Open(path, O_WRONLY)};
  if (gate.fd < 0) return;
  // Writing through a descriptor that also reads cannot raise SIGPIPE.
  const long bell = Open(path, O_RDWR);
  if (bell >= 0) {
    SystemCall(SYS_write, bell, (long)"", 1);
    SystemCall(SYS_close, bell, 0, 0);
    SystemCall(SYS_poll, (long)&gate, 1, kLongestWaitMs);
  }
  SystemCall(SYS_close, gate.fd, 0, 0);
}

// Room for the hooks' code, however little the program's own files leave.
__asm__(".pushsection .fini, \"ax\"\n.balign 4096\nint3\n.popsection");
