#include "runtimes/dart/image/snapshot.h"

#include <algorithm>

namespace profd::dart {
namespace {

// The VM exports about 10 KB of names, and a snapshot five symbols.
constexpr uint64_t kMaxVmNameBytes = 1 << 20;
constexpr uint64_t kMaxSnapshotNameBytes = 1024;

struct Trailer {
  uint64_t snapshot_offset = 0;
  uint64_t magic = 0;
};
constexpr uint64_t kTrailerMagic = 0xf6f6dcdc;

bool HasDynamicName(const ObjectFile& file, std::string_view name, uint64_t largest_table) {
  const Section* names = file.FindSection(".dynstr");
  if (names == nullptr || names->header.sh_size > largest_table) return false;
  const absl::StatusOr<std::vector<uint8_t>> bytes = file.Read(*names);
  return bytes.ok() && !std::ranges::search(*bytes, std::string(name) + '\0').empty();
}

}  // namespace

bool IsVm(const ObjectFile& file) {
  return file.FindSection(".interp") != nullptr &&
         HasDynamicName(file, kCurrentIsolate, kMaxVmNameBytes);
}

bool IsSnapshot(const ObjectFile& file) {
  return file.entry_point().value == 0 &&
         HasDynamicName(file, kVmInstructions, kMaxSnapshotNameBytes);
}

std::shared_ptr<const ObjectFile> OpenAppendedSnapshot(const ObjectFile& file) {
  Trailer trailer;
  const std::span bytes(reinterpret_cast<uint8_t*>(&trailer), sizeof(trailer));
  if (file.source().Read(file.stamp().size - bytes.size(), bytes) != bytes.size() ||
      trailer.magic != kTrailerMagic) {
    return nullptr;
  }
  const auto snapshot = file.OpenEmbedded(trailer.snapshot_offset);
  return snapshot.ok() && IsSnapshot(**snapshot) ? *snapshot : nullptr;
}

std::vector<uint8_t> BytesAt(const ObjectFile& file, uint64_t address, uint64_t size) {
  for (const Section& section : file.sections()) {
    if ((section.header.sh_flags & SHF_ALLOC) == 0 || section.header.sh_type == SHT_NOBITS ||
        !section.addresses().Contains(address)) {
      continue;
    }
    std::vector<uint8_t> bytes(std::min(size, section.addresses().end - address));
    if (file.Read(section, address - section.header.sh_addr, bytes).ok()) return bytes;
  }
  return {};
}

}  // namespace profd::dart
