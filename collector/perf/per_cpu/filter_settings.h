#pragma once

// Shared by profd and its BPF program, and so in C.

#include <linux/types.h>

// Each of the short copies is twice the size of the one before.
enum { kShortestCopy = 8192, kShortCopies = 3 };

// The clock whose ticks count only for a while. See StarterClockTime.
struct StarterClock {
  __u64 period_ns;
  __u64 until_ns;
};

struct FilterSettings {
  // The inode of profd's own, and how deep it may lie.
  __u32 pid_namespace;
  __u32 deepest_level;
  // Since Linux 5.15.
  __u32 can_find_user_registers;

  // Offsets in the kernel's struct task_struct,
  __u32 task_leader;
  __u32 task_pid;
  __u32 task_signal;
  __u32 task_thread_pointer;
  __u32 task_cpu_time;
  __u32 task_thread_node;
  // struct signal_struct,
  __u32 signal_live_threads;
  __u32 signal_thread_list;
  __u32 signal_past_cpu_time;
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
