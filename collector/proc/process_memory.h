#pragma once

#include <sys/types.h>

#include "base/memory_reader.h"

namespace profd {

// Reads another process's memory without stopping it. A read that the process stalls gives nothing.
class ProcessMemory final : public MemoryReader {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override;

 private:
  pid_t pid_;
};

}  // namespace profd
