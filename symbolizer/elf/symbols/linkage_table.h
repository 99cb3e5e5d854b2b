#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "symbolizer/elf/object_file.h"
#include "symbolizer/elf/parsing/parse_budget.h"
#include "symbolizer/elf/parsing/problems.h"

namespace profd {

// One PLT entry. The header, and an entry of an unknown form, has neither symbol nor resolver.
struct LinkageStub {
  AddressRange range;
  // The mangled name of the function that it leads to.
  std::string symbol;
  // For an indirect function of the same file, the address of its resolver instead.
  std::optional<uint64_t> resolver;
};

// Matches PLT entries with their relocations by decoding them, since each linker orders them in its
// own way.
class LinkageTable {
 public:
  // All must outlive the table.
  LinkageTable(const ObjectFile& file, ParseBudget& budget, Problems& problems);

  // Empty outside the PLT sections.
  std::optional<LinkageStub> StubAt(uint64_t address);

 private:
  struct Relocation {
    uint32_t symbol_index = 0;
    std::optional<uint64_t> resolver;
  };

  absl::Status ReadRelocations();
  absl::Status Decode(const Section& section, uint64_t address, LinkageStub& stub);
  absl::StatusOr<std::string> DynamicSymbolName(uint32_t index) const;

  const ObjectFile& file_;
  ParseBudget& budget_;
  Problems& problems_;
  std::vector<const Section*> sections_;
  bool has_read_relocations_ = false;
  absl::flat_hash_map<uint64_t, Relocation> relocations_by_slot_;
  // In the order of .rela.plt.
  std::vector<uint64_t> lazy_slots_;
};

}  // namespace profd
