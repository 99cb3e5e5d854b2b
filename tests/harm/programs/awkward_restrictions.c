// The limits, filters and locks that the program can put on itself.

#define _GNU_SOURCE
#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/harm/programs/awkward.h"

static long RawCall(long number, long first, long second, long third) {
  __asm__ volatile("xor %%r10d, %%r10d; xor %%r8d, %%r8d; syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third)
                   : "rcx", "r8", "r10", "r11", "memory");
  return number;
}

static long Limit(int resource, rlim_t value) {
  const struct rlimit limit = {value, value};
  return RawCall(SYS_setrlimit, resource, (long)&limit, 0);
}

static rlim_t AddressSpace(void) {
  char text[64] = "";
  const int file = open("/proc/self/statm", O_RDONLY);
  Require(read(file, text, sizeof(text) - 1) > 0, "statm");
  close(file);
  return strtoul(text, NULL, 10) * 4096;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(SECCOMP_RET_ALLOW)

// Allows only what this program goes on to need, which is no new file and no new code.
static long Confine(uint32_t otherwise, int flags) {
  struct sock_filter code[] = {
      LOAD(nr),
      ALLOW(read),
      ALLOW(write),
      ALLOW(recvfrom),
      ALLOW(brk),
      ALLOW(munmap),
      ALLOW(madvise),
      ALLOW(futex),
      ALLOW(clock_nanosleep),
      ALLOW(restart_syscall),
      ALLOW(rt_sigprocmask),
      ALLOW(exit_group),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      LOAD(args[2]),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 1, 0),
      RETURN(SECCOMP_RET_ALLOW),
      RETURN(otherwise),
  };
  const struct sock_fprog program = {sizeof(code) / sizeof(code[0]), code};
  RawCall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0);
  return RawCall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, (long)&program);
}

static long Apply(const char* name) {
  // The program's output is a file too.
  if (strcmp(name, "file-size") == 0) return Limit(RLIMIT_FSIZE, 4000);
  if (strcmp(name, "descriptors") == 0) return Limit(RLIMIT_NOFILE, 0);
  if (strcmp(name, "address-space") == 0) return Limit(RLIMIT_AS, AddressSpace() + (1 << 20));
  if (strcmp(name, "filter") == 0) {
    return Confine(SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
  }
  if (strcmp(name, "trapping-filter") == 0) {
    return Confine(SECCOMP_RET_TRAP, SECCOMP_FILTER_FLAG_TSYNC);
  }
  if (strcmp(name, "thread-filter") == 0) return Confine(SECCOMP_RET_KILL_PROCESS, 0);
  if (strcmp(name, "strict-mode") == 0) return RawCall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0);
  if (strcmp(name, "instructions") == 0) {
    // Not every processor can forbid CPUID.
    RawCall(SYS_arch_prctl, ARCH_SET_CPUID, 0, 0);
    return RawCall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV, 0);
  }
  if (strcmp(name, "locked-memory") == 0) {
    return RawCall(SYS_mlockall, MCL_CURRENT | MCL_FUTURE, 0, 0);
  }
  if (strcmp(name, "undumpable") == 0) return RawCall(SYS_prctl, PR_SET_DUMPABLE, 0, 0);
  return -1;
}

void Restrict(const char* name) { Require(Apply(name) == 0, name); }
