#include "symbolizer/stale_mappings.h"

#include <algorithm>
#include <array>

namespace profd {
namespace {

using Piece = AddressSpace::Piece;

// The file may have been renamed, and overlayfs numbers it differently in a record and in the list.
bool MapsTheSameFile(const MapsEntry& entry, const Mapping& mapping) {
  if (entry.path == mapping.path && !entry.has_file()) return true;
  return (entry.inode == mapping.inode || entry.path == mapping.path) &&
         entry.range.start - entry.file_offset == mapping.range.start - mapping.file_offset;
}

bool HoldsACopy(const MapsEntry& entry, const Piece& piece, const MemoryReader& memory) {
  const Mapping& mapping = *piece.mapping;
  if (mapping.module == nullptr || entry.inode == mapping.inode) return false;
  const VirtualAddress start = std::max(entry.range.start, piece.range.start);
  std::array<uint8_t, 4096> in_memory{};
  std::array<uint8_t, in_memory.size()> in_file{};
  mapping.module->file().source().Read(start - mapping.range.start + mapping.file_offset, in_file);
  return memory.Read(start, in_memory) == in_memory.size() && in_memory == in_file;
}

bool IsStale(const Piece& piece, std::span<const MapsEntry> maps, const MemoryReader& memory,
             bool lacks_records) {
  bool is_there = false;
  for (auto entry = std::ranges::upper_bound(maps, piece.range.start, {},
                                             [](const MapsEntry& it) { return it.range.end; });
       entry != maps.end() && entry->range.start < piece.range.end; ++entry) {
    if (MapsTheSameFile(*entry, *piece.mapping)) {
      is_there = true;
    } else if (entry->executable) {
      if (!HoldsACopy(*entry, piece, memory)) return true;
      is_there = true;
    }
  }
  return !is_there && lacks_records;
}

}  // namespace

std::vector<AddressRange> FindStalePieces(const AddressSpace& space,
                                          std::span<const MapsEntry> maps,
                                          const MemoryReader& memory) {
  std::vector<AddressRange> stale;
  // A process that is exiting lists nothing.
  if (maps.empty() || (!space.lacks_records() && !space.has_generated_code())) return stale;
  space.ForEachLive([&](const Piece& piece) {
    // A file whose path the kernel could not give cannot be compared.
    if (piece.mapping->holds_generated_code() || piece.mapping->path.empty()) return;
    if (IsStale(piece, maps, memory, space.lacks_records())) stale.push_back(piece.range);
  });
  return stale;
}

bool IsCopyOfFile(const AddressSpace& space, const MapsEntry& entry, const MemoryReader& memory) {
  if (entry.has_file() && !entry.path.starts_with("/anon_hugepage")) return false;
  const Piece* piece = space.PieceAt(entry.range.start, MonoTime::max() - Duration(1));
  return piece != nullptr && HoldsACopy(entry, *piece, memory);
}

void MoveCheckPace::NoteGeneratedMapping(MonoTime time) {
  // Some runtimes map code all the time.
  constexpr auto kShortestPause = std::chrono::seconds(10);
  if (time - last_check_ > kShortestPause) due_at_ = std::min(due_at_, samples_ + kFewestSamples);
}

void MoveCheckPace::NoteCheck(MonoTime time) {
  constexpr uint64_t kMaxSamples = 16384;
  last_check_ = time;
  samples_ = 0;
  due_at_ = stride_;
  stride_ = std::min(2 * stride_, kMaxSamples);
}

}  // namespace profd
