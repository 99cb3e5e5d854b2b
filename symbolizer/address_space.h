#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "symbolizer/module.h"
#include "symbolizer/unwind/unwinder.h"

namespace profd {

// Executable memory, as it was mapped.
struct Mapping {
  AddressRange range;
  uint64_t file_offset = 0;
  // Empty for anonymous memory.
  std::string path;
  // Null unless it maps the code of an ELF file that could be read.
  std::shared_ptr<Module> module;
  // Subtracted from an address, this gives the ELF file's own. Mappings of one file may differ.
  uint64_t address_bias = 0;
  // It maps a file that could not be read.
  bool unreadable = false;
  // 0 for anonymous memory.
  uint64_t inode = 0;
  // It holds the code that profd has put into the process to track its heap.
  bool is_heap_hook = false;

  bool holds_generated_code() const { return module == nullptr && !unreadable && !is_heap_hook; }
};

// What was mapped where in one program, now and whenever a stored sample was taken.
// Owned by the ingest thread. A fetch works on a copy.
class AddressSpace final : public CodeLayout {
 public:
  // The part of a mapping that nothing replaced during `lifetime`.
  struct Piece {
    AddressRange range;
    std::shared_ptr<const Mapping> mapping;
    TimeRange lifetime;
    // Whether a frame lay in it. Otherwise it is forgotten once it is replaced.
    bool sampled = false;
    // Its addresses have held other code too, so they may have while records were lost.
    bool is_recycled = false;
    // From then on, it may already have been gone.
    MonoTime doubted_from = MonoTime::max();
  };

  struct Doubt {
    bool exists = false;
    // The answer is the same at all later times before this one.
    MonoTime valid_until = MonoTime::max();
  };

  // About the kernel's own limit, vm.max_map_count, on mappings of all kinds.
  static constexpr size_t kMaxLivePieces = 65536;
  // Past this the oldest are forgotten, and frames in them have no name.
  static constexpr size_t kMaxDeadPieces = 16384;

  // Calls come in time order. Mapping the same thing again, as mprotect reports it, changes
  // nothing.
  void Map(Mapping mapping, MonoTime when);
  // For the present.
  bool Covers(VirtualAddress address) const;
  // Whether Map would change nothing.
  bool Holds(const Mapping& mapping) const;
  // These two take away whole pieces: those that touch the range, and those that touch none of the
  // ranges, which ascend.
  void Unmap(AddressRange range, MonoTime when);
  void UnmapAllBut(std::span<const AddressRange> ranges, MonoTime when);
  // The program has ended.
  void UnmapAll(MonoTime when);
  // What a forked child starts with.
  AddressSpace Inherit() const;

  // Records of mappings may be missing from then on, until the next NoteChecked.
  void NoteLostRecords(MonoTime since);
  bool lacks_records() const {
    return !unrecorded_.empty() && unrecorded_.back().until == MonoTime::max();
  }
  // The live pieces in `range` have been mapped anew, and may have been something else before.
  void NoteRecycled(AddressRange range);
  // The live piece at this address has gone at some time since the last check, with no record.
  void NoteStale(VirtualAddress address);
  // It agrees with the kernel's list of mappings, as of this time.
  void NoteChecked(MonoTime when);
  // Whether other code may have been in the piece's place at that time.
  Doubt DoubtOf(const Piece& piece, MonoTime time) const;

  // Forgets what was gone by `time`, which no stored sample precedes.
  void ForgetBefore(MonoTime time);

  // For the present. It notes that the piece was sampled. Several workers may ask at once.
  std::optional<CodeSpan> SpanAt(VirtualAddress address, size_t worker);
  std::optional<CodeSpan> SpanAt(VirtualAddress address) override { return SpanAt(address, 0); }

  // Null if nothing is known to have been there.
  const Piece* PieceAt(VirtualAddress address, MonoTime time) const;

  // The files that frames lay in, each once.
  std::vector<std::shared_ptr<Module>> SampledModules() const;

  void ForEachLive(absl::FunctionRef<void(const Piece&)> visit) const;
  // Whether it has ever mapped executable memory that is no file's code.
  bool has_generated_code() const { return has_generated_code_; }
  size_t live_pieces() const { return live_.size(); }
  // At most. Forks share a part of it.
  size_t bytes() const { return bytes_; }

 private:
  using Pieces = absl::btree_map<VirtualAddress, Piece>;

  // Returns the next.
  Pieces::iterator Remove(Pieces::iterator piece, AddressRange replaced, MonoTime when);
  void ForgetDead(size_t count);

  // By the end of their ranges.
  Pieces live_;
  // In order of death.
  std::vector<Piece> dead_;
  size_t bytes_ = 0;
  // When records may have been lost. Ascending, and apart.
  std::vector<TimeRange> unrecorded_;
  MonoTime last_check_;
  bool has_generated_code_ = false;
};

}  // namespace profd
