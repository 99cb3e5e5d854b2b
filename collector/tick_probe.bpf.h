#pragma once

// What the BPF program lends to the runtimes' readers.

#include "collector/tick_probe.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64[kTickSpaceBytes / 8]);
} tick_space SEC(".maps");

// It holds whatever the last reader has left. The kernel runs one such program at a time on a CPU.
static __always_inline void* TickSpace(void) {
  const __u32 only_key = 0;
  return bpf_map_lookup_elem(&tick_space, &only_key);
}

struct Tick {
  __u64 thread_pointer;
  // The same for all the records that reach profd in one order from one process. So what one of
  // them has told need not be told again.
  __u64 stream;
};
