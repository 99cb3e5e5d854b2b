#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <memory>
#include <vector>

#include "base/byte_reader.h"
#include "base/memory_reader.h"
#include "collector/proc/process_memory.h"

namespace profd {

// Reads the generated code of processes for a batch of samples. A read that cannot stall its caller
// costs two changes of thread, so each one also takes the blocks that are likely to be next.
// For one thread at a time.
class CodeBlocks {
 public:
  class Reader final : public MemoryReader {
   public:
    Reader(CodeBlocks& blocks, pid_t pid) : blocks_(blocks), pid_(pid) {}
    size_t Read(VirtualAddress address, std::span<uint8_t> out) const override;

   private:
    CodeBlocks& blocks_;
    pid_t pid_;
  };

  explicit CodeBlocks(const Memory& memory = LiveMemory()) : memory_(memory) {}

  // The address is about to be read.
  void Expect(pid_t pid, VirtualAddress address);
  // Later reads see the memory as it is from now on.
  void Expire();

 private:
  struct Block {
    // Null if it could not be read.
    std::shared_ptr<const uint8_t> bytes;
    bool was_expected = false;
    bool was_used = false;
  };

  struct ProcessBlocks {
    absl::flat_hash_map<VirtualAddress, Block> blocks;
    std::vector<VirtualAddress> expected;
    // Those that the last batch needed unexpectedly, as it does the code of callers.
    std::vector<VirtualAddress> habitual;
  };

  // Empty if it cannot be read. Valid until the next call.
  Bytes BlockAt(pid_t pid, VirtualAddress start);
  void Fetch(pid_t pid, ProcessBlocks& process, VirtualAddress start);

  const Memory& memory_;
  absl::flat_hash_map<pid_t, ProcessBlocks> processes_;
  size_t held_ = 0;
};

}  // namespace profd
