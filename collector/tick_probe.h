#pragma once

#include <linux/types.h>

// Shared by profd and its BPF program, and so in C.

// What the BPF program reads from one process at the instant of each sample. Reading it any later
// would give another state.
struct TickProbe {
  // Which runtime's reader runs. See runtimes/tick_readers.bpf.h.
  __u32 reader;
  // Whether a forked child has it too, from its first instant.
  __u32 is_inherited;
  // For that reader alone.
  __u64 settings[15];
};

// A reader's working space, which is the most that the kernel gives each CPU. What it has found
// goes at the start, in a layout of its own.
enum { kTickSpaceBytes = 32768 };
