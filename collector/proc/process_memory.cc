#include "collector/proc/process_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <memory>

#include "base/io/io_deadline.h"

namespace profd {
namespace {

class KernelMemory final : public Memory {
 public:
  ssize_t Read(pid_t pid, std::span<const iovec> remote, std::span<uint8_t> out) const override {
    const iovec local{out.data(), out.size()};
    return process_vm_readv(pid, &local, 1, remote.data(), remote.size(), 0);
  }
};

}  // namespace

const Memory& LiveMemory() {
  // A read that is left behind may outlast main.
  static const Memory& memory = *new KernelMemory();
  return memory;
}

size_t ProcessMemory::Read(VirtualAddress address, std::span<uint8_t> out) const {
  const auto read = [memory = memory_, pid = pid_, address](std::span<uint8_t> into) -> size_t {
    const iovec remote{reinterpret_cast<void*>(address), into.size()};
    return std::max<ssize_t>(memory->Read(pid, {&remote, 1}, into), 0);
  };
  if (IoDeadline::IsEndless()) return read(out);
  // A read that is left behind still writes, so it gets memory of its own.
  const std::shared_ptr<uint8_t[]> copy = std::make_unique_for_overwrite<uint8_t[]>(out.size());
  const size_t size = UnlessStalled(IoKey::OfProcess(pid_), [read, copy, room = out.size()] {
                        return read({copy.get(), room});
                      }).value_or(0);
  std::copy_n(copy.get(), size, out.begin());
  return size;
}

}  // namespace profd
