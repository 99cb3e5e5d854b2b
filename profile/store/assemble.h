#pragma once

#include <optional>
#include <string_view>

#include "profile/store/profile_builder.h"
#include "profile/store/segment.h"

namespace profd {

struct ResolvedFrame {
  // Index in the profile's locations.
  uint32_t location = 0;
  // The VM tag of a sample that has this leaf and no tag of its own. It outlives the resolver.
  std::string_view vm_tag;
  // The address means the same at all later times before this one.
  MonoTime valid_until = MonoTime::max();
};

// What a sample's stack tells of its context. Each is empty where it tells nothing, and lasts as
// long as the resolver.
struct Inference {
  std::string_view vm_tag;
  std::string_view vm_entry;
  std::string_view task;
};

// Says what stored addresses mean, by adding to the ProfileBuilder that it shares with Assemble.
class FrameResolver {
 public:
  virtual ~FrameResolver() = default;

  // Index in the profile's processes. Empty if this process's samples are not wanted.
  virtual std::optional<uint32_t> ResolveProcess(ProcessKey process) = 0;
  virtual ResolvedFrame ResolveFrame(ProcessKey process, StoredFrame frame, MonoTime time) = 0;
  // `stack` is one of the profile's.
  virtual Inference Infer(const SampleContext& /*context*/, uint32_t /*stack*/) { return {}; }
};

// The builder's header must have its kind. Adds the window's samples, with their stacks, threads
// and contexts. The resolver is asked once for each distinct address, and again only when its
// answer has run out. A sample that has a span counts with the part of it that is in the window,
// and its time is the start of that part.
void Assemble(const Snapshot& snapshot, TimeRange window, FrameResolver& resolver,
              ProfileBuilder& builder);

}  // namespace profd
