#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"

namespace profd {

// One mapping of a process, from /proc/PID/maps or from a perf record.
struct MapsEntry {
  AddressRange range;
  uint64_t file_offset = 0;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  uint64_t device = 0;
  uint64_t inode = 0;
  // Tells a file from an earlier one with the same inode number. 0 if unknown.
  uint64_t inode_generation = 0;
  // Without the kernel's " (deleted)". Empty or bracketed, as "[vdso]", where there is no file.
  std::string path;

  bool has_file() const { return inode != 0; }
};

// Lines that do not parse are left out.
std::vector<MapsEntry> ParseMaps(std::string_view text);

std::string_view WithoutDeletedMark(std::string_view path);

// The link to a mapping's file, relative to the process's directory. Following it needs privilege.
std::string MappingLink(AddressRange range);

}  // namespace profd
