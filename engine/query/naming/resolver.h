#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <vector>

#include "collector/kernel/kernel_symbols.h"
#include "engine/query/capture.h"
#include "engine/query/naming/group_deadlines.h"
#include "engine/query/naming/stack_inference.h"
#include "engine/record/kernel_frames.h"
#include "engine/tracking/target.h"
#include "profile/store/assemble.h"
#include "symbolizer/resolved_address.h"

namespace profd {

// Writes what the symbolizer says of each address into a profile's tables.
class Resolver final : public FrameResolver {
 public:
  // Its arguments must outlive it. Samples of other processes are left out. Unless the shape's
  // detail is full, addresses that have the same region and functions share a location.
  Resolver(const Capture& capture, const Memory& memory, const v1::Shape& shape,
           ProfileBuilder& builder);

  std::optional<uint32_t> ResolveProcess(ProcessKey key) override;
  ResolvedFrame ResolveFrame(ProcessKey key, StoredFrame stored, MonoTime time) override;
  Inference Infer(const SampleContext& context, uint32_t stack) override;

  // Whether a frame of this process lay in generated code that nothing names.
  bool SawUnnamedGeneratedCode(ProcessKey key) const { return processes_.at(key).unnamed_code; }

 private:
  // A region whose addresses all mean the same, and what one of them was resolved to.
  struct UniformRegion {
    VirtualAddress start = 0;
    ResolvedFrame frame;
  };

  struct ProcessState {
    const TargetView* target = nullptr;
    // Set once it is in the profile.
    std::optional<uint32_t> index;
    // Its mappings now, if they could be read. No event tells of an unmapping.
    std::optional<std::vector<MapsEntry>> maps_now;
    // Set if those show that the target's own record is out of date.
    std::optional<AddressSpace> corrected_space;
    // By their ends, as a StoredFrame's bits.
    absl::btree_map<VirtualAddress, UniformRegion> uniform;
    bool unnamed_code = false;
  };

  std::optional<ResolvedFrame> Recall(const ProcessState& process, StoredFrame stored,
                                      MonoTime time);
  // A region with its process, mapping and liveness filled in.
  v1::Code CodeIn(const ProcessState& process, const AddressSpace::Piece* piece);
  uint32_t MappingOf(const ProcessState& process, const Mapping& mapping);
  uint32_t LocateNamed(VirtualAddress address, const ResolvedAddress& resolved, v1::Code code);
  uint32_t LocateInKernel(const ProcessState& process, StoredFrame frame);
  uint32_t LocateUnnamed(VirtualAddress address, const ResolvedAddress& resolved, v1::Code code);

  const NamedKernelFrames& kernel_frames_;
  const Memory& memory_;
  // Opened at the first address of the kernel.
  std::optional<KernelSymbols> kernel_symbols_;
  const bool brief_;
  // The text report shows those.
  const bool keeps_managed_lines_;
  const NameDepth depth_;
  ProfileBuilder& builder_;
  GroupDeadlines deadlines_;
  StackInference inference_{builder_.profile()};
  absl::flat_hash_map<ProcessKey, ProcessState> processes_;
  absl::flat_hash_map<std::pair<uint32_t, const Mapping*>, uint32_t> mappings_;
};

}  // namespace profd
