#pragma once

#include <sys/types.h>

#include <string>
#include <variant>
#include <vector>

#include "collector/heap/heap_events.h"
#include "collector/sampler.h"

namespace profd {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

enum class EventChoice { kAuto, kPerCpu, kPerThread };

enum class SamplerChoice { kPerf, kPtrace };

struct ProfilerOptions {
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
  HeapOptions heap;
};

struct Options {
  ProfilerOptions profiler;
  std::vector<pid_t> pids;
  std::vector<std::string> command;
  std::string socket;
  // Empty if no profile is to be written.
  std::string output;
  // The flags that were given and that only a new daemon can honour.
  std::vector<std::string> daemon_flags;
};

// The options or, once help or an error has been printed, the exit status.
std::variant<Options, int> ParseOptions(int argc, char** argv);

}  // namespace profd
