#pragma once

#include <vector>

#include "agent/heap/layout.h"
#include "base/scoped_fd.h"
#include "base/scoped_mmap.h"
#include "base/status.h"
#include "collector/heap/ring_reader.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// The agent's image with these settings.
std::vector<uint8_t> ConfiguredImage(const agent::Settings& settings);

// Whether this profd may open the files behind the process's mappings.
bool CanOpenMappings(const ProcDir& process, const std::vector<MapsEntry>& maps);

// profd's mapping of the file that an agent runs from. The target can change its contents, but not
// its size.
class AgentMemory {
 public:
  // A new file, for a target to open.
  static absl::StatusOr<AgentMemory> Create(const agent::Settings& settings);
  // The file that `process` maps at `address`.
  static absl::StatusOr<AgentMemory> Open(const ProcDir& process, VirtualAddress address);

  int fd() const { return file_.get(); }
  agent::Shared& shared() const;
  agent::AddressSet sampled() const;
  RingReader& ring() { return ring_; }

  // The agent must be off and cleared.
  void TurnOn(const agent::Settings& settings, uint64_t ring_bytes);
  // Calls that have begun may still add records.
  void TurnOff();
  // Discards what an agent that is off has recorded, and gives its pages back to the kernel.
  void Clear();

 private:
  static absl::StatusOr<AgentMemory> Map(ScopedFd file);
  AgentMemory(ScopedFd file, ScopedMmap mapping);

  agent::Settings& settings() const;

  ScopedFd file_;
  ScopedMmap mapping_;
  RingReader ring_;
};

}  // namespace profd
