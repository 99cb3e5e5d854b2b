#pragma once

// The part of the BPF program that walks a Python thread. A read that fails ends the walk, and the
// target notices nothing.

#include "collector/tick_probe.bpf.h"
#include "runtimes/python/walk.h"

_Static_assert(sizeof(struct PythonWalk) <= kTickSpaceBytes, "");

enum {
  kPythonCodeSlots = 32768,
  kPythonThreadSlots = 256,
  kPythonStepsAtOnce = 64,
};

// Two caches without locks. Whatever a slot holds is checked, so a collision costs only time. The
// first has the keys of the code objects that have been described.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, kPythonCodeSlots);
  __type(key, __u32);
  __type(value, __u64);
} python_codes SEC(".maps");

struct PythonThreadSlot {
  __u64 ids;
  __u64 state;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kPythonThreadSlots);
  __type(key, __u32);
  __type(value, struct PythonThreadSlot);
} python_threads SEC(".maps");

PYTHON_INLINE int PythonRead(struct PythonWalk* walk __attribute__((unused)), void* into,
                             __u32 size, __u64 address) {
  return bpf_probe_read_user(into, size, (const void*)address) == 0;
}

PYTHON_INLINE __u32 PythonReadText(struct PythonWalk* walk, __u64 address) {
  const long size = bpf_probe_read_user_str(walk->text, sizeof(walk->text) - 1, (void*)address);
  return size & ~(size >> 63);
}

// In glibc and in musl, a pthread_t is the thread pointer.
PYTHON_INLINE int PythonIsWanted(struct PythonWalk* walk, __u64 thread_id) {
  return thread_id == walk->host[0];
}

PYTHON_INLINE __u64* PythonSlotIfNew(struct PythonWalk* walk, __u64* key) {
  *key = PythonMix(*key, walk->host[1]);
  const __u32 index = *key % kPythonCodeSlots;
  __u64* slot = bpf_map_lookup_elem(&python_codes, &index);
  return slot != 0 && *slot != *key ? slot : 0;
}

// The kernel verifies a global function once, however often it is called.
__attribute__((noinline)) int TakePythonStep(void) {
  struct PythonWalk* walk = TickSpace();
  return walk != 0 && PythonStep(walk);
}

__attribute__((noinline)) int TakePythonSteps(void) {
  for (int step = 0; step < kPythonStepsAtOnce; ++step) {
    if (!TakePythonStep()) return 0;
  }
  return 1;
}

// Returns the size of the record.
static __always_inline __u64 ReadPythonThread(const struct PythonProbe* probe, struct Tick tick,
                                              struct PythonWalk* walk) {
  const __u64 ids = bpf_get_current_pid_tgid();
  const __u32 index = ids % kPythonThreadSlots;
  struct PythonThreadSlot* thread = bpf_map_lookup_elem(&python_threads, &index);
  if (thread == 0) return 0;
  walk->probe = *probe;
  walk->host[0] = tick.thread_pointer;
  walk->host[1] = PythonMix(tick.stream, probe->generation);
  PythonStart(walk, thread->ids == ids ? thread->state : 0);
  for (int steps = 0; steps < kPythonMaxSteps; steps += kPythonStepsAtOnce) {
    if (!TakePythonSteps()) break;
  }
  if (walk->frames != 0) *thread = (struct PythonThreadSlot){ids, walk->thread};
  return walk->used;
}
