#pragma once

// The runtimes' part of the BPF program. A runtime that reads at the tick has a case here.

#include "collector/tick_probe.bpf.h"
#include "runtimes/dart/thread_words.bpf.h"
#include "runtimes/python/walk.bpf.h"

// Returns how many bytes of `space` are the result.
static __always_inline __u64 RunTickProbe(const struct TickProbe* probe, struct Tick tick,
                                          void* space) {
  if (probe->reader == kDartReader) {
    struct DartThreadWords* words = space;
    *words = (struct DartThreadWords){};
    ReadDartThread((const struct DartProbe*)probe->settings, tick.thread_pointer, words);
    return sizeof(*words);
  }
  if (probe->reader == kPythonReader) {
    return ReadPythonThread((const struct PythonProbe*)probe->settings, tick, space);
  }
  return 0;
}
