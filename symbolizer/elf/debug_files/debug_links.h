#pragma once

#include <optional>
#include <string>

#include "symbolizer/elf/object_file.h"

namespace profd {

// How a stripped file names its debug file.
struct DebugLink {
  // Never contains '/'.
  std::string name;
  uint32_t crc = 0;
};

// How a debug file names the file that holds what dwz found it to share with others.
struct SupplementLink {
  // Absolute, or relative to the debug file's directory.
  std::string path;
  // In hexadecimal. It equals SupplementIdOf the right file.
  std::string id;
};

// These are empty if the file has no such link.
absl::StatusOr<std::optional<DebugLink>> ReadDebugLink(const ObjectFile& file);
absl::StatusOr<std::optional<SupplementLink>> ReadSupplementLink(const ObjectFile& file);

std::string SupplementIdOf(const ObjectFile& file);

// The checksum that a DebugLink holds.
absl::StatusOr<uint32_t> CrcOf(const ObjectFile& file);

}  // namespace profd
