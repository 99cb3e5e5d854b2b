// Seccomp filters like those that services run under.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace profd::testing {

// Builds and installs a filter without allocating.
class Filter {
 public:
  Filter& On(std::initializer_list<uint32_t> calls, uint32_t action) {
    Add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)));
    for (const uint32_t call : calls) {
      Add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
      Add(BPF_STMT(BPF_RET | BPF_K, action));
    }
    return *this;
  }

  // If the call's third argument has all of `bits`.
  Filter& OnProtection(uint32_t call, uint32_t bits, uint32_t action) {
    Add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)));
    Add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4));
    Add(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])));
    Add(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits));
    Add(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1));
    Add(BPF_STMT(BPF_RET | BPF_K, action));
    return *this;
  }

  // As systemd's MemoryDenyWriteExecute.
  Filter& DenyWriteExecute(uint32_t action) {
    return OnProtection(SYS_mmap, PROT_WRITE | PROT_EXEC, action)
        .OnProtection(SYS_mprotect, PROT_EXEC, action)
        .OnProtection(SYS_pkey_mprotect, PROT_EXEC, action);
  }

  // Much of what SystemCallFilter=@system-service and ~@privileged @resources leave out.
  Filter& DenyPrivileged(uint32_t action) {
    return On({SYS_ptrace, SYS_perf_event_open, SYS_bpf, SYS_mount, SYS_chroot, SYS_reboot,
               SYS_seccomp, SYS_setrlimit, SYS_setpriority, SYS_sched_setaffinity, SYS_mbind,
               SYS_set_mempolicy, SYS_pidfd_getfd, SYS_modify_ldt, SYS_chown},
              action);
  }

  bool Install(uint32_t otherwise = SECCOMP_RET_ALLOW) {
    Add(BPF_STMT(BPF_RET | BPF_K, otherwise));
    const sock_fprog program{size_, code_};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
  }

 private:
  void Add(sock_filter instruction) { code_[size_++] = instruction; }

  sock_filter code_[128];
  uint16_t size_ = 0;
};

}  // namespace profd::testing
