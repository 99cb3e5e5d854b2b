#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>

#include "base/clock.h"
#include "base/thread_state.h"
#include "collector/proc/maps.h"

namespace profd {

// For a sample that may have had a tag, though which is not known.
inline constexpr const char* kLostTagName = "[Unknown Tag]";

// Where and when an event happened. Ids are those of profd's own pid namespace.
struct EventOrigin {
  pid_t pid = 0;
  pid_t tid = 0;
  MonoTime time;
};

struct SampleEvent {
  EventOrigin origin;
  // The CPU time that this sample stands for.
  Duration period{};
  bool in_kernel = false;
  // False if the thread has no 64-bit user-mode state. `state` is then empty.
  bool has_state = false;
  ThreadState state;
  // Where the kernel was, innermost first: a program counter, then return addresses.
  std::span<const uint64_t> kernel_stack;
  // What the process's tick probe has read, if it has one.
  Bytes probe;
};

// Receives events in time order. A sample's stacks last until the next Flush, and all else that an
// event points to only for the call. Apart from samples, the events may be of processes that are
// not targets, and may be repeated.
class EventSink {
 public:
  virtual ~EventSink() = default;

  virtual void OnSample(const SampleEvent& sample) = 0;
  // Executable memory was mapped. Nothing announces an unmapping.
  virtual void OnMapping(const EventOrigin& origin, const MapsEntry& mapping) = 0;
  // A thread or a process began. `child` has the parent's pid if it is a thread.
  virtual void OnFork(const EventOrigin& parent, const EventOrigin& child) = 0;
  virtual void OnExec(const EventOrigin& origin, std::string_view name) = 0;
  virtual void OnThreadName(const EventOrigin& origin, std::string_view name) = 0;
  virtual void OnThreadExit(const EventOrigin& origin) = 0;
  // Events other than samples may have been dropped, so what they told must be read from /proc.
  virtual void OnEventsMissed() = 0;
  // The memory of the samples so far is about to be used again. Every Drain ends with this.
  virtual void Flush() {}
};

}  // namespace profd
