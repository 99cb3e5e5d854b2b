#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "symbolizer/elf/object_file.h"

namespace profd::dart {

// Functions of one file, to be found by address or by name.
class SymbolList {
 public:
  struct Symbol {
    // In the file's own addresses. Empty if only one address inside the function is known.
    AddressRange range;
    std::string_view name;
  };

  // Reads the format of dartvm.sym: a count, that many entries of address, size and name offset,
  // and then the names.
  static absl::StatusOr<SymbolList> ParseSymFile(Bytes bytes);
  // The defined symbols of an ELF file's SHT_SYMTAB or SHT_DYNSYM. Empty if it cannot be read,
  // or it or its names take over `max_bytes`.
  static SymbolList FromTable(const ObjectFile& file, uint32_t type, uint64_t max_bytes = 64 << 20);

  SymbolList() = default;
  explicit SymbolList(const std::vector<std::pair<AddressRange, std::string>>& symbols);

  // The linker folds identical functions into one. These two then give the first listed.
  std::optional<Symbol> Covering(uint64_t address) const;
  std::optional<Symbol> StartingAt(uint64_t address) const;
  // Takes time in proportion to the list.
  std::optional<Symbol> Named(std::string_view name) const;
  // Those that start in the range.
  std::vector<Symbol> Within(AddressRange range) const;

  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    uint32_t start = 0;
    uint32_t size = 0;
    uint32_t name_offset = 0;
  };

  SymbolList(std::vector<Entry> entries, std::string names);
  Symbol SymbolOf(const Entry& entry) const;

  // By address.
  std::vector<Entry> entries_;
  std::string names_;
};

}  // namespace profd::dart
