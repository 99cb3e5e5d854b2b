#include "symbolizer/elf/frames/section_blocks.h"

#include <algorithm>

namespace profd {
namespace {

constexpr uint64_t kBlockBytes = 16 * 1024;
// 64 MiB. Past that it starts again.
constexpr size_t kMaxBlocks = 4096;

}  // namespace

SectionBlocks::SectionBlocks(std::vector<uint8_t> contents, uint64_t address)
    : section_{.header = {.sh_addr = address, .sh_size = contents.size()}},
      contents_(std::move(contents)) {}

Bytes SectionBlocks::Find(uint64_t offset, uint64_t size) {
  if (offset >= this->size()) return {};
  size = std::min(size, this->size() - offset);
  if (file_ == nullptr) return Bytes(contents_).subspan(offset, size);
  if (blocks_.size() >= kMaxBlocks) {
    blocks_.clear();
    latest_ = {};
  }
  Bytes part = RestOfBlock(offset);
  if (part.size() >= size) return part.first(size);
  for (contents_.clear(); !part.empty(); part = RestOfBlock(offset + contents_.size())) {
    part = part.first(std::min(part.size(), size - contents_.size()));
    contents_.insert(contents_.end(), part.begin(), part.end());
    if (contents_.size() == size) break;
  }
  return contents_;
}

Bytes SectionBlocks::RestOfBlock(uint64_t offset) {
  const uint64_t start = offset / kBlockBytes * kBlockBytes;
  auto block = blocks_.find(start);
  if (block == blocks_.end()) {
    std::vector<uint8_t> bytes(std::min(kBlockBytes, size() - start));
    if (!file_->Read(section_, start, bytes).ok()) return {};
    block = blocks_.emplace(start, std::move(bytes)).first;
  }
  latest_ = block->second;
  latest_offset_ = start;
  return latest_.subspan(offset - start);
}

size_t SectionBlocks::bytes_held() const {
  return blocks_.size() * kBlockBytes + contents_.capacity();
}

}  // namespace profd
