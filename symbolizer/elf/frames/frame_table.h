#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>
#include <vector>

#include "symbolizer/elf/frames/frame_entry.h"
#include "symbolizer/elf/frames/section_blocks.h"

namespace profd {

// Finds the FDE for an address. With the linker's index it reads only the blocks that it needs, so
// the first look costs the same in a file of any size. Without one it lists all the entries first.
// For one thread at a time.
class FrameTable {
 public:
  // `file` must outlive it. It is empty if the file has no such section.
  FrameTable(const ObjectFile& file, FrameFormat format);
  // For the contents of an .eh_frame section that lies at `address`, without a file.
  FrameTable(Bytes eh_frame, FileAddress address);

  // Valid until the next call.
  std::optional<FrameEntry> EntryAt(FileAddress address);
  // For an address that has no entry: the code between its neighbours.
  AddressRange GapAround(FileAddress address);
  // The start of the last entry that begins at or before the address.
  std::optional<FileAddress> LastStartUpTo(FileAddress address);

  // Whether any entry that was looked at made no sense.
  bool saw_damage() const { return saw_damage_; }
  size_t bytes_held() const;

 private:
  struct Listing {
    uint64_t code_start = 0;
    // In the section.
    uint64_t offset = 0;
  };

  bool UseIndex(const ObjectFile& file);
  void ListEntries();
  Listing ListingAt(size_t position);
  // How many entries start at or before the address.
  size_t CountUpTo(FileAddress address);
  std::optional<EntryHeader> HeaderAt(uint64_t offset);
  Bytes BodyOf(const EntryHeader& header);
  const CommonEntry* CommonAt(uint64_t offset);
  std::optional<FrameEntry> ParseAt(uint64_t offset);

  FrameFormat format_ = FrameFormat::kEhFrame;
  SectionBlocks entries_;
  // One of these two has the entries, in the order of their code.
  SectionBlocks index_;
  std::vector<Listing> listed_;
  size_t count_ = 0;
  // Where the code of evenly spaced entries starts, or 0 until that is needed. Most steps of a
  // search stay within these few cache lines.
  std::vector<uint64_t> fences_;
  absl::node_hash_map<uint64_t, CommonEntry> commons_;
  size_t commons_parsed_ = 0;
  bool saw_damage_ = false;
};

}  // namespace profd
