#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtimes/jvm/vm/peek.h"

namespace profd::jvm {

// Serves many small reads from copies of whole pages, since each read of a process is slow.
class PageCopies final : public MemoryReader {
 public:
  // `source` must outlive it.
  explicit PageCopies(const MemoryReader& source) : source_(source) {}

  size_t Read(VirtualAddress address, std::span<uint8_t> out) const override {
    size_t size = 0;
    while (size < out.size()) {
      const size_t offset = (address + size) % kPageBytes;
      const std::vector<uint8_t>& page = PageAt(address + size - offset);
      if (offset >= page.size()) break;
      const size_t part = std::min(page.size() - offset, out.size() - size);
      std::copy_n(&page[offset], part, &out[size]);
      size += part;
    }
    return size;
  }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kMaxPages = 512;

  const std::vector<uint8_t>& PageAt(VirtualAddress start) const {
    if (pages_.size() >= kMaxPages) pages_.clear();
    const auto [page, is_new] = pages_.try_emplace(start);
    if (is_new) page->second = PeekBytes(source_, start, kPageBytes);
    return page->second;
  }

  const MemoryReader& source_;
  mutable absl::flat_hash_map<VirtualAddress, std::vector<uint8_t>> pages_;
};

}  // namespace profd::jvm
