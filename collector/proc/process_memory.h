#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/memory_reader.h"

namespace profd {

// Reads another process's memory without stopping it.
class ProcessMemory final : public MemoryReader {
 public:
  explicit ProcessMemory(pid_t pid) : pid_(pid) {}

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override {
    const iovec local{out.data(), out.size()};
    const iovec remote{reinterpret_cast<void*>(address), out.size()};
    const ssize_t size = process_vm_readv(pid_, &local, 1, &remote, 1, 0);
    return size < 0 ? 0 : size;
  }

 private:
  pid_t pid_;
};

}  // namespace profd
