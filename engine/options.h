#pragma once

#include "collector/heap/heap_events.h"
#include "collector/host.h"

namespace profd {

inline constexpr size_t kLargestRequestBytes = 64 << 10;

// How a process came to be attached: by its id, by a pattern, or as a command that is held before
// its exec.
enum class AttachMode { kPicked, kMatched, kLaunched };

struct EngineOptions {
  SamplerConfig sampler;
  SamplerChoice sampler_choice = SamplerChoice::kPerf;
  // Whether the size of stack copies follows the targets, and deeper stacks are continued.
  bool auto_stack_copy = true;
  bool continue_stacks = true;
  EventChoice events = EventChoice::kAuto;
  size_t depth = 512;
  size_t buffer_bytes = size_t{64} << 20;
  // Whether every attached process has its heap tracked.
  bool native_alloc = false;
  // Whether waits are watched all the time.
  bool off_cpu = false;
  HeapOptions heap;
};

}  // namespace profd
