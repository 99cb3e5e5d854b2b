#pragma once

#include <optional>
#include <vector>

#include "base/address.h"
#include "base/byte_reader.h"

// The entries of .eh_frame and .debug_frame, as the LSB and DWARF 5 section 6.4.1 lay them out.
namespace profd {

enum class FrameFormat : uint8_t { kEhFrame, kDebugFrame };

// What every entry starts with.
struct EntryHeader {
  // Enough for either width.
  static constexpr size_t kLargest = 20;

  // `bytes` start at `offset` in their section. Empty at the section's end, and if it is damaged.
  static std::optional<EntryHeader> Parse(Bytes bytes, uint64_t offset, FrameFormat format);

  // Offsets in the section: of what follows the header, up to the next entry.
  AddressRange body;
  // The offset of an FDE's CIE. Empty for a CIE.
  std::optional<uint64_t> common;
};

// A CIE.
struct CommonEntry {
  // Compilers write some thirty bytes.
  static constexpr size_t kLargest = 1024;

  static std::optional<CommonEntry> Parse(Bytes body);

  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_register = 0;
  uint8_t address_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  std::vector<uint8_t> instructions;
};

// An FDE. It points into its body and its CIE.
struct FrameEntry {
  // `body` lies at `body_address` once the file is loaded.
  static std::optional<FrameEntry> Parse(Bytes body, uint64_t body_address,
                                         const CommonEntry& common);

  AddressRange code;
  const CommonEntry* common = nullptr;
  Bytes instructions;
};

}  // namespace profd
