#include "collector/proc/process_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <memory>

#include "base/patience.h"

namespace profd {
namespace {

size_t ReadDirectly(pid_t pid, VirtualAddress address, std::span<uint8_t> out) {
  const iovec local{out.data(), out.size()};
  const iovec remote{reinterpret_cast<void*>(address), out.size()};
  return std::max<ssize_t>(process_vm_readv(pid, &local, 1, &remote, 1, 0), 0);
}

}  // namespace

size_t ProcessMemory::Read(VirtualAddress address, std::span<uint8_t> out) const {
  if (Patience::IsEndless()) return ReadDirectly(pid_, address, out);
  // A read that is left behind still writes, so it gets memory of its own.
  const std::shared_ptr<uint8_t[]> copy = std::make_unique_for_overwrite<uint8_t[]>(out.size());
  const size_t size =
      UnlessStalled(Party::OfProcess(pid_), [pid = pid_, address, copy, room = out.size()] {
        return ReadDirectly(pid, address, {copy.get(), room});
      }).value_or(0);
  std::copy_n(copy.get(), size, out.begin());
  return size;
}

}  // namespace profd
