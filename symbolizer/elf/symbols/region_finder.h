#pragma once

#include <absl/container/btree_map.h>

#include <deque>
#include <memory>
#include <optional>

#include "symbolizer/elf/frames/frame_table.h"
#include "symbolizer/elf/symbols/linkage_table.h"
#include "symbolizer/elf/symbols/native_region.h"
#include "symbolizer/elf/symbols/symbol_table.h"

namespace profd {

// Other files that hold what was stripped from a file. Either may be null.
struct StrippedSymbols {
  std::shared_ptr<const ObjectFile> complete;
  // This may hold internal aliases of exported functions, so it is asked last.
  std::shared_ptr<const ObjectFile> unexported;
};

// Divides a file's code into named regions, from its PLT, its symbols, its unwind entries and its
// instructions, in that order of trust. Each source is read when an address first needs it.
class RegionFinder {
 public:
  // The last two must outlive the finder.
  RegionFinder(std::shared_ptr<const ObjectFile> file, const StrippedSymbols& stripped,
               ParseBudget& budget, Problems& problems);

  // Null if the address holds no code that can be read, or there is no room. The region lives as
  // long as the finder.
  const NativeRegion* Find(uint64_t address);

 private:
  std::optional<NativeRegion> Identify(uint64_t address);
  NativeRegion NameStub(LinkageStub stub);
  std::optional<NativeRegion> FindUnsized(uint64_t address);
  std::optional<NativeRegion> FindByInstructions(uint64_t address, AddressRange gap);
  std::optional<NativeRegion> GuessFunction(uint64_t address, AddressRange gap);
  std::optional<Symbol> SymbolOfUnwindEntry(AddressRange entry);
  std::optional<Symbol> SoleTrampolineTo(uint64_t address);
  void CountUnwindEntries();
  std::string SourceName(std::string_view symbol);
  NativeRegion RegionOf(const Symbol& symbol, AddressRange range);
  NativeRegion Nameless(AddressRange range) const;

  std::shared_ptr<const ObjectFile> file_;
  ParseBudget& budget_;
  Problems& problems_;
  LinkageTable linkage_;
  // The most complete first.
  std::deque<SymbolTable> tables_;
  // Its entries survive stripping, and nearly always have the bounds of one function.
  std::optional<FrameTable> unwind_entries_;
  size_t unwind_bytes_ = 0;
  bool has_dropped_unwind_entries_ = false;
  // The likely starts of functions, in each stretch of code that had to be decoded.
  absl::btree_map<AddressRange, std::vector<uint32_t>> likely_starts_;
  // Keyed by their ends. They never overlap.
  absl::btree_map<uint64_t, const NativeRegion*> known_;
  std::deque<NativeRegion> regions_;
};

}  // namespace profd
