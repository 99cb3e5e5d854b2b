#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "collector/heap/agent/agent_memory.h"
#include "collector/heap/hold/borrowed_thread.h"
#include "collector/heap/hooks/hook_plan.h"

namespace profd {

// The system calls with which a held thread maps the agent. Each can only succeed or fail: none
// writes to a file, or can wait on anything but the address space.
class AgentMapper {
 public:
  // `mapped` bytes of an earlier agent's memory are replaced, and it grows to `size` if need be.
  AgentMapper(const ProcDir& process, const HookPlan& plan, uint64_t mapped, uint64_t size);

  // What it adds to the process.
  uint64_t bytes() const;
  uint64_t mappings() const { return mappings_.size(); }

  // From then on the process opens a file of profd's and makes none, if it can reach that.
  void UseOwnFile();

  // The text that the calls find at `stub`.
  const std::string& text() const { return text_; }
  // All that the thread may come to call, unless the process locks its new mappings.
  std::vector<SystemCall> Calls(VirtualAddress stub) const;

  // `may_call` is asked before each call. A failure leaves no new mapping.
  absl::StatusOr<AgentMemory> Run(BorrowedThread& thread, VirtualAddress stub,
                                  absl::FunctionRef<absl::Status(const SystemCall&)> may_call);

 private:
  struct Mapping {
    AddressRange range;
    uint64_t protection = 0;
    uint64_t flags = 0;
    uint64_t offset = 0;
  };
  class Session;

  SystemCall OpenCall(VirtualAddress stub) const;

  const ProcDir& process_;
  const HookPlan& plan_;
  uint64_t size_;
  std::vector<Mapping> mappings_;
  std::string text_ = kAgentFileName;
  std::optional<AgentMemory> own_file_;
};

}  // namespace profd
