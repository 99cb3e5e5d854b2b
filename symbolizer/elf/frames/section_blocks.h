#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "base/byte_reader.h"
#include "symbolizer/elf/object_file.h"

namespace profd {

// A section's bytes, read a block at a time as they are needed.
class SectionBlocks {
 public:
  SectionBlocks() = default;
  SectionBlocks(SectionBlocks&&) = default;
  SectionBlocks& operator=(SectionBlocks&&) = default;
  // `file` must outlive it.
  SectionBlocks(const ObjectFile& file, Section section)
      : file_(&file), section_(std::move(section)) {}
  // For contents that are in memory already.
  SectionBlocks(std::vector<uint8_t> contents, uint64_t address);

  uint64_t address() const { return section_.header.sh_addr; }
  uint64_t size() const { return section_.header.sh_size; }

  // At most `size` bytes: fewer where the section ends or cannot be read. Valid until the next
  // call.
  Bytes At(uint64_t offset, uint64_t size) {
    const uint64_t within = offset - latest_offset_;
    if (within < latest_.size() && size <= latest_.size() - within) {
      return latest_.subspan(within, size);
    }
    return Find(offset, size);
  }

  size_t bytes_held() const;

 private:
  Bytes Find(uint64_t offset, uint64_t size);
  // From the offset to the end of its block.
  Bytes RestOfBlock(uint64_t offset);

  // Null if `contents_` is the whole.
  const ObjectFile* file_ = nullptr;
  Section section_;
  absl::flat_hash_map<uint64_t, std::vector<uint8_t>> blocks_;
  // The block that was last asked for, which the next question is mostly about too.
  Bytes latest_;
  uint64_t latest_offset_ = 0;
  // With a file, the last result that lay in several blocks.
  std::vector<uint8_t> contents_;
};

}  // namespace profd
