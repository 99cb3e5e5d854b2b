#include "collector/proc/code_blocks.h"

#include <sys/uio.h>

#include <algorithm>

#include "base/io/io_deadline.h"

namespace profd {
namespace {

// No block crosses a page, so each is readable whole or not at all.
constexpr size_t kBlockBytes = 1024;
constexpr size_t kMaxPerFetch = 256;
constexpr size_t kMaxHeld = 4096;

// Returns whether each could be read.
std::vector<bool> ReadBlocks(const Memory& memory, pid_t pid,
                             const std::vector<VirtualAddress>& starts, uint8_t* out) {
  std::vector<iovec> remote;
  remote.reserve(starts.size());
  for (const VirtualAddress start : starts)
    remote.push_back({reinterpret_cast<void*>(start), kBlockBytes});
  std::vector<bool> was_read(starts.size());
  // The call stops at the first block that it cannot read.
  for (size_t next = 0; next < starts.size(); ++next) {
    const size_t left = starts.size() - next;
    const ssize_t size = memory.Read(pid, std::span(remote).last(left),
                                     {out + next * kBlockBytes, left * kBlockBytes});
    if (size < 0 && errno != EFAULT) break;
    for (size_t count = std::max<ssize_t>(size, 0) / kBlockBytes; count > 0; --count)
      was_read[next++] = true;
  }
  return was_read;
}

}  // namespace

size_t CodeBlocks::Reader::Read(VirtualAddress address, std::span<uint8_t> out) const {
  size_t size = 0;
  while (size < out.size()) {
    const size_t offset = (address + size) % kBlockBytes;
    const Bytes block = blocks_.BlockAt(pid_, address + size - offset);
    if (block.empty()) break;
    const size_t part = std::min(kBlockBytes - offset, out.size() - size);
    std::copy_n(&block[offset], part, &out[size]);
    size += part;
  }
  return size;
}

void CodeBlocks::Expect(pid_t pid, VirtualAddress address) {
  std::vector<VirtualAddress>& expected = processes_[pid].expected;
  if (expected.size() < kMaxPerFetch) expected.push_back(address / kBlockBytes * kBlockBytes);
}

void CodeBlocks::Expire() {
  if (std::exchange(held_, 0) == 0) return;
  for (auto& [pid, process] : processes_) {
    process.expected.clear();
    process.habitual.clear();
    for (const auto& [start, block] : process.blocks) {
      if (block.was_used && !block.was_expected && block.bytes != nullptr)
        process.habitual.push_back(start);
    }
    process.blocks.clear();
  }
  absl::erase_if(processes_, [](const auto& it) { return it.second.habitual.empty(); });
}

Bytes CodeBlocks::BlockAt(pid_t pid, VirtualAddress start) {
  if (held_ >= kMaxHeld) Expire();
  ProcessBlocks& process = processes_[pid];
  if (!process.blocks.contains(start)) Fetch(pid, process, start);
  const auto block = process.blocks.find(start);
  if (block == process.blocks.end() || block->second.bytes == nullptr) return {};
  block->second.was_used = true;
  return {block->second.bytes.get(), kBlockBytes};
}

void CodeBlocks::Fetch(pid_t pid, ProcessBlocks& process, VirtualAddress start) {
  std::vector<VirtualAddress> starts;
  const auto add = [&](VirtualAddress address, bool is_expected) {
    if (process.blocks.try_emplace(address, Block{.was_expected = is_expected}).second)
      starts.push_back(address);
  };
  for (; !process.habitual.empty() && starts.size() < kMaxPerFetch; process.habitual.pop_back()) {
    add(process.habitual.back(), false);
  }
  for (const VirtualAddress address : std::exchange(process.expected, {})) add(address, true);
  add(start, false);
  held_ += starts.size();

  // A read that is left behind still writes, so it shares the memory.
  const std::shared_ptr<uint8_t[]> memory =
      std::make_unique_for_overwrite<uint8_t[]>(starts.size() * kBlockBytes);
  const std::optional<std::vector<bool>> was_read =
      UnlessStalled(IoKey::OfProcess(pid), [source = &memory_, pid, starts, memory] {
        return ReadBlocks(*source, pid, starts, memory.get());
      });
  for (size_t i = 0; i < starts.size(); ++i) {
    // Each later read must fail as a stall too, and not pass for the end of the code.
    if (!was_read) {
      process.blocks.erase(starts[i]);
    } else if ((*was_read)[i]) {
      process.blocks[starts[i]].bytes = {memory, memory.get() + i * kBlockBytes};
    }
  }
}

}  // namespace profd
