#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/parsing/parse_budget.h"
#include "symbolizer/elf/parsing/problems.h"
#include "symbolizer/elf/parsing/range_map.h"
#include "symbolizer/elf/symbols/folded.h"

namespace profd {

struct Symbol {
  AddressRange range;
  // Mangled, without a version.
  std::string name;
  // The code only chooses an implementation of `name`, at load time.
  bool is_resolver = false;
  // The other functions that were folded into this code.
  std::vector<std::string> twins;
};

// The code symbols of one .symtab or .dynsym. It is indexed on first use, and names stay in the
// file until they are asked for. Of several aliases, it gives the one that a programmer would have
// written.
class SymbolTable {
 public:
  // `section` belongs to `file`. The last two must outlive the table.
  SymbolTable(std::shared_ptr<const ObjectFile> file, const Section& section, ParseBudget& budget,
              Problems& problems)
      : file_(std::move(file)), section_(section), budget_(budget), problems_(problems) {}

  // The innermost symbol whose size covers the address, less any others that lie inside it.
  std::optional<Symbol> Covering(uint64_t address);

  // The space between the sized symbols on either side of an address that none covers.
  AddressRange GapAround(uint64_t address);

  // The space from the last symbol that starts at or before the address to the next.
  AddressRange BetweenStarts(uint64_t address);

  // The symbol, with or without a size, that starts exactly here.
  std::optional<Symbol> StartingAt(uint64_t address);

  // The name of the indirect function whose resolver starts here.
  std::optional<std::string> ResolvedBy(uint64_t address);

  // The symbol without a size that the address follows, reaching to the next symbol. Empty unless
  // the table lists local functions: otherwise one of those could lie in between.
  std::optional<Symbol> LabelBefore(uint64_t address);

  // The ranges of the symbols that have a size, and no more than `max_size`.
  std::vector<AddressRange> SmallFunctions(uint64_t max_size);

 private:
  struct Entry {
    uint64_t start = 0;
    uint32_t size = 0;
    uint32_t name_offset = 0;

    uint8_t info = 0;
    bool is_old_version = false;

    uint64_t end() const { return start + size; }
  };
  using Entries = std::span<const Entry>;

  absl::Status Load();
  Entries entries();
  // The entries that start at or before the address, and the rest.
  std::pair<Entries, Entries> SplitAt(uint64_t address);
  Entries AliasesAt(uint64_t address);
  absl::StatusOr<std::string> NameOf(const Entry& entry);
  template <typename Predicate>
  std::optional<Symbol> Choose(Entries aliases, Predicate is_eligible);
  std::vector<std::string> TwinsOf(const std::string& name, Entries aliases, uint32_t size);

  std::shared_ptr<const ObjectFile> file_;
  const Section& section_;
  ParseBudget& budget_;
  Problems& problems_;
  const bool linker_can_fold_ = LinkerCanFold(*file_);
  bool is_loaded_ = false;
  bool has_local_functions_ = false;
  RangeSet code_;
  // By address.
  std::vector<Entry> entries_;
  // The string table, once so many names were asked for that reading all of it is cheaper.
  std::vector<uint8_t> names_;
  uint64_t names_read_ = 0;
};

}  // namespace profd
