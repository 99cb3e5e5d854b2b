#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/memory_reader.h"

namespace profd {

// The memory of all processes, live or scripted. A process can make a read wait for ever, so use it
// through ProcessMemory or CodeBlocks. Thread-safe.
class Memory {
 public:
  virtual ~Memory() = default;

  // As process_vm_readv(2).
  virtual ssize_t Read(pid_t pid, std::span<const iovec> remote, std::span<uint8_t> out) const = 0;
};

const Memory& LiveMemory();

// Reads another process's memory without stopping it. A read that the process stalls gives nothing.
class ProcessMemory final : public MemoryReader {
 public:
  explicit ProcessMemory(pid_t pid, const Memory& memory = LiveMemory())
      : pid_(pid), memory_(&memory) {}

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override;

 private:
  pid_t pid_;
  const Memory* memory_;
};

}  // namespace profd
