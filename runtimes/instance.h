#pragma once

#include <absl/functional/function_ref.h>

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

// Names the managed frames that one instance has put into stacks. It never changes, so any thread
// may use it.
class ManagedFrames {
 public:
  virtual ~ManagedFrames() = default;

  virtual SourceFrame Describe(StoredFrame frame) const = 0;
};

class RuntimeInstance {
 public:
  virtual ~RuntimeInstance() = default;

  // Called for each of the program's mappings, the earlier ones too. A call may be repeated.
  virtual void OnMapping(const Mapping& /*mapping*/) {}
  // The program has ended, or is no longer sampled.
  virtual void OnEnd() {}

  // Sets the tags that are known, and leaves the others to be inferred. False if one was lost.
  virtual bool Tag(const SampleEvent& /*sample*/, SampleContext& /*context*/) { return true; }
  virtual bool has_exact_tags() const { return false; }

  // For an interpreter: puts managed frames into a CPU sample's walked stack, which has the leaf
  // first. What will name them must be copied now, while the code objects live.
  virtual void AmendStack(const SampleEvent& /*sample*/, std::vector<StoredFrame>& /*frames*/) {}
  // For a fetch. Null if it never puts any there. Only one instance in a process may.
  virtual std::shared_ptr<const ManagedFrames> SnapshotFrames() const { return nullptr; }

  // Null if its objects cannot be sampled.
  virtual ObjectSampler* objects() { return nullptr; }

  // Whole sentences on what is missing from its samples.
  virtual std::vector<std::string> Advice() const { return {}; }
};

}  // namespace profd
