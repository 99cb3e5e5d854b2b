#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <vector>

#include "daemon/targets/target.h"
#include "profile/store/assemble.h"
#include "symbolizer/meaning.h"

namespace profd {

// Writes what the symbolizer says of each address into a profile's tables.
class Resolver final : public FrameResolver {
 public:
  // `targets` must outlive it. Samples of other processes are left out.
  Resolver(std::span<const TargetView> targets, ProfileBuilder& builder);

  std::optional<uint32_t> ResolveProcess(ProcessKey key) override;
  ResolvedFrame ResolveFrame(ProcessKey key, VirtualAddress address, MonoTime time) override;

  // Whether a frame of this process lay in generated code that nothing names.
  bool SawUnnamedGeneratedCode(ProcessKey key) const { return processes_.at(key).unnamed_code; }

 private:
  struct Process {
    const TargetView* target = nullptr;
    // Set once it is in the profile.
    std::optional<uint32_t> index;
    // Its mappings now, if they could be read. No event tells of an unmapping.
    std::optional<std::vector<MapsEntry>> maps_now;
    bool unnamed_code = false;
  };

  // A region with its process, mapping and liveness filled in.
  v1::Code CodeIn(const Process& process, const Meaning& meaning);
  uint32_t LocateNative(VirtualAddress address, const Meaning& meaning, v1::Code code);
  uint32_t LocateGenerated(VirtualAddress address, const Ownership& owner, v1::Code code);
  uint32_t LocatePlaceholder(VirtualAddress address, v1::Code code);
  // For a region that holds one function, and has its name.
  uint32_t LocateIn(VirtualAddress address, v1::Code code, v1::Function function, MonoTime since);

  ProfileBuilder& builder_;
  absl::flat_hash_map<ProcessKey, Process> processes_;
};

}  // namespace profd
