#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "collector/proc/process_access.h"
#include "collector/proc/process_memory.h"
#include "collector/sampler.h"
#include "profile/store/segment.h"
#include "symbolizer/address_space.h"
#include "symbolizer/jit/code_timeline.h"

// A runtime inside one process. All of this is owned by the ingest thread, unless it says
// otherwise.
namespace profd {

// What the engine lends to the runtimes of one program. It outlives them.
class ProgramAccess {
 public:
  virtual pid_t pid() const = 0;
  // The first call reads /proc.
  virtual const ProcessAccess& OpenAccess() = 0;
  virtual ProcessMemory memory() const = 0;
  virtual const AddressSpace& space() const = 0;
  // The names that it has published.
  virtual const std::shared_ptr<CodeTimeline>& code() const = 0;
  virtual Sampler& sampler() const = 0;

 protected:
  ~ProgramAccess() = default;
};

struct SampledObject {
  const SampleEvent& sample;
  // Empty if it is unknown.
  std::string class_name;
  Allocation allocation;
  // How many of the sample's innermost frames are the allocator's own.
  size_t allocator_frames = 0;
};

// Samples the objects that a runtime allocates. It may use all of a thread's hardware breakpoints.
class ObjectSampler {
 public:
  using Visitor = absl::FunctionRef<void(const SampledObject&)>;

  virtual ~ObjectSampler() = default;

  // Starts watching, or goes on. To be called often.
  virtual void Poll(Visitor visit) = 0;
  // Delivers the last samples, and leaves the process alone until the next Poll.
  virtual void Stop(Visitor visit) = 0;
  // Sentences on what the samples miss, or on why there are none.
  virtual const std::vector<std::string>& notes() const = 0;
};

// What a managed frame stands for.
struct ManagedCode {
  // The innermost inlined function first. There is at least one.
  std::vector<SourceFrame> frames;
  JitCode::Tier tier = JitCode::Tier::kUnknown;
  // Its machine code, if it has any of its own.
  AddressRange range;
  // For trampolines, which only pass a call on.
  bool invisible = false;
};

// Names the managed frames that one instance has put into stacks. What it says of a frame never
// changes. Thread-safe.
class ManagedFrames {
 public:
  virtual ~ManagedFrames() = default;

  virtual ManagedCode Describe(StoredFrame frame) const = 0;

  // The bytes that it has gained since the last call. They last for as long as its samples do, so
  // they count against the buffer.
  size_t TakeGrowth() const { return growth_ != 0 ? growth_.exchange(0) : 0; }

 protected:
  void NoteGrowth(size_t bytes) { growth_ += bytes; }

 private:
  mutable std::atomic<size_t> growth_ = 0;
};

// A stack of any kind of profile, once its machine frames have been walked.
struct WalkedStack {
  MonoTime time;
  // What the tick probe or ProbeBlocked read at that instant. Empty if neither ran.
  Bytes probe;
  // The innermost first, as the bits of StoredFrames.
  std::vector<VirtualAddress>& frames;
  // Those of the frames, if the instance needs them.
  std::span<const VirtualAddress> stack_pointers;
  WalkEnd& end;
  // The user's limit on the number of frames.
  size_t depth = 0;
};

class RuntimeInstance {
 public:
  virtual ~RuntimeInstance() = default;

  // Called for each of the program's mappings, the earlier ones too. A call may be repeated.
  virtual void OnMapping(const Mapping& /*mapping*/) {}
  // For a child that the program has forked. Null if that needs none.
  virtual std::unique_ptr<RuntimeInstance> Fork(ProgramAccess& /*child*/) const { return nullptr; }
  // The program has ended, or is no longer sampled.
  virtual void OnEnd() {}

  // Sets the tags that are known, and leaves the others to be inferred. False if one was lost.
  virtual bool Tag(const SampleEvent& /*sample*/, SampleContext& /*context*/) { return true; }
  virtual bool has_exact_tags() const { return false; }

  // For an interpreter: puts managed frames into a stack. What will name them must be copied now,
  // while the code objects live.
  virtual void AmendStack(const WalkedStack& /*stack*/) {}
  virtual bool needs_stack_pointers() const { return false; }
  // Reads from a blocked thread what a tick probe would. The caller checks that it has not run.
  virtual std::vector<uint8_t> ProbeBlocked(pid_t /*tid*/) { return {}; }
  // The VM tag of a thread that sleeps on this futex, if it has one of its own. Static storage.
  virtual std::string_view TagOfFutex(VirtualAddress /*futex*/) { return {}; }

  // For a runtime whose frames are on the machine's stack. It lives as long as the instance, and
  // any thread that unwinds may use it.
  virtual FrameStepper* stepper() { return nullptr; }

  // Always the same. Null if it puts no managed frames into stacks. Only one in a process may.
  virtual std::shared_ptr<const ManagedFrames> managed_frames() const { return nullptr; }

  // Null if its objects cannot be sampled.
  virtual ObjectSampler* objects() { return nullptr; }

  // Which frames it reads from the process: "Python 3.11 functions and lines". Empty if none.
  virtual std::string DescribeFrames() const { return ""; }
  // Whole sentences on what is missing from its samples.
  virtual std::vector<std::string> Advice() const { return {}; }
};

}  // namespace profd
