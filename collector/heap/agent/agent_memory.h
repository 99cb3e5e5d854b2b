#pragma once

#include <memory>
#include <optional>

#include "agent/heap/layout.h"
#include "base/io/scoped_fd.h"
#include "base/io/scoped_mmap.h"
#include "base/status.h"
#include "collector/heap/agent/ring_reader.h"
#include "collector/heap/hooks/hook_plan.h"
#include "collector/proc/proc_dir.h"

namespace profd {

// profd's mapping of the file that an agent runs from. The target can change its contents, but not
// its size.
class AgentMemory {
 public:
  // In the file, the pages of an AgentCode follow one another from here.
  static constexpr uint64_t kPagesOffset = agent::kLargeAgentSize;

  // A new file of profd's own, or the empty one that the process has just made as `descriptor`.
  static absl::StatusOr<AgentMemory> Create(const std::optional<AgentCode>& code);
  static absl::StatusOr<AgentMemory> Adopt(const ProcDir& process, int descriptor,
                                           const std::optional<AgentCode>& code);
  // The file that `process` maps at `range`. That takes privilege.
  static absl::StatusOr<AgentMemory> Open(const ProcDir& process, AddressRange range);

  int fd() const { return file_->get(); }
  agent::Shared& shared() const;
  agent::AddressSet sampled() const { return shared().Sampled(is_dense_); }
  RingReader& ring() { return ring_; }

  // The agent must be off and cleared.
  void TurnOn(const agent::Settings& settings, uint64_t ring_bytes);
  // Calls that have begun may still add records.
  void TurnOff();
  // Discards what an agent that is off has recorded, and gives its pages back to the kernel.
  void Clear();

  // A call that allocates the first `size` bytes at profd's expense, where otherwise the target's
  // cgroup pays for each page that it touches. The target can stall the call.
  std::function<bool()> Allocation(uint64_t size) const;

 private:
  static absl::StatusOr<AgentMemory> Fill(ScopedFd file, const std::optional<AgentCode>& code);
  static absl::StatusOr<AgentMemory> Map(ScopedFd file);
  AgentMemory(ScopedFd file, ScopedMmap mapping);

  std::shared_ptr<const ScopedFd> file_;
  ScopedMmap mapping_;
  RingReader ring_;
  bool is_dense_;
};

// Whether the host refuses memory that it cannot back. Touching a page of the agent's that is not
// allocated could then raise SIGBUS.
bool CommitsMemoryStrictly();

}  // namespace profd
