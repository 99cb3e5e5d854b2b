#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "base/address.h"
#include "proto/profile.pb.h"

namespace profd {

// Fills the tables of a profile message. Each call returns an index, and equal entries share one.
// Strings must be valid UTF-8.
class ProfileBuilder {
 public:
  ProfileBuilder();

  uint32_t AddProcess(v1::Process process);
  uint32_t InternThread(v1::Thread thread);
  uint32_t InternContext(v1::Context context);
  uint32_t InternMapping(v1::Mapping mapping);
  uint32_t InternFile(const std::string& path);
  uint32_t InternFunction(v1::Function function);
  // `lifetime` tells apart regions that are alike but for when they existed.
  uint32_t InternCode(v1::Code code, uint64_t lifetime);
  uint32_t InternLocation(v1::Location location);

  // The location of an address that nothing names. `memory` has the bounds of the memory around it.
  // Finish narrows them to the gap between the profile's other regions, so that none overlap.
  uint32_t InternUnnamedLocation(VirtualAddress address, v1::Code memory, std::string module);

  // A location like this one, whose callers cannot be trusted. Finish truncates each stack there.
  uint32_t WithoutCallers(uint32_t location);

  // For the stacks, the samples and the header.
  v1::Profile& profile() { return profile_; }

  v1::Profile Finish() &&;

 private:
  using Index = absl::flat_hash_map<std::string, uint32_t>;
  // For the large tables, which are not worth a copy of each key.
  using HashIndex = absl::flat_hash_map<size_t, uint32_t>;

  struct Unnamed {
    uint32_t location = 0;
    v1::Code memory;
    std::string module;
  };

  void DropCallers();

  v1::Profile profile_;
  Index threads_, contexts_, mappings_, files_, unnamed_locations_;
  HashIndex functions_, codes_, locations_;
  // By index in the profile's codes.
  std::vector<uint64_t> lifetimes_;
  std::vector<Unnamed> unnamed_;
  // From a location to its copy.
  absl::flat_hash_map<uint32_t, uint32_t> without_callers_;
};

// "[Collected] [7f00, 7f80)", for a `label` of "Collected".
std::string RangeName(const std::string& label, AddressRange range);

}  // namespace profd
