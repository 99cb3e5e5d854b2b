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
  const std::vector<uint8_t> names = file.ReadIfSmall(file.FindSection(".dynstr"), largest_table);
  return !std::ranges::search(names, std::string(name) + '\0').empty();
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

}  // namespace profd::dart
