#pragma once

// The runtimes' part of the BPF program. A runtime that reads at the tick has a case here.

#include "collector/tick_probe.h"
#include "runtimes/dart/thread_words.bpf.h"

static __always_inline void RunTickProbe(const struct TickProbe* probe, __u64 thread_pointer,
                                         struct TickData* data) {
  if (probe->reader == kDartReader) {
    ReadDartThread((const struct DartProbe*)probe->settings, thread_pointer,
                   (struct DartThreadWords*)data);
  }
}
