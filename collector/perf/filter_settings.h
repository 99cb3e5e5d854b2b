#pragma once

// Shared by profd and its BPF program, and so in C.

#include <linux/types.h>

struct FilterSettings {
  // The inode of profd's own, and how deep it may lie.
  __u32 pid_namespace;
  __u32 deepest_level;
  __u32 follow_children;

  // Offsets in the kernel's struct task_struct,
  __u32 task_leader;
  __u32 task_pid;
  __u32 task_signal;
  __u32 task_thread_pointer;
  // struct signal_struct,
  __u32 signal_live_threads;
  // struct pid,
  __u32 pid_level;
  __u32 pid_numbers;
  // struct upid, which those numbers are,
  __u32 number_id;
  __u32 number_namespace;
  __u32 number_size;
  // and struct pid_namespace.
  __u32 namespace_inode;
};
