#pragma once

#include <linux/types.h>

// Shared by profd and its BPF program, and so in C.

// What the BPF program reads from one process at the instant of each sample. Reading it any later
// would give another state.
struct TickProbe {
  // Which runtime's reader runs. See runtimes/tick_readers.bpf.h.
  __u32 reader;
  // For that reader alone.
  __u32 settings[7];
};

// What the reader has found, in a layout of its own. It starts as zeros.
struct TickData {
  __u64 words[22];
};
