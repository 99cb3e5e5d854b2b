#pragma once

#include <string_view>

#include "symbolizer/elf/dwarf/reader/die_reader.h"

namespace profd {

// What is said about a function along the chain from one copy of it, through its abstract instance,
// to its declaration. Where they differ, the one nearest the code wins.
struct Declaration {
  static Declaration Of(DieReader& reader, Dwarf_Die die);
  static Dwarf_Die RootOf(DieReader& reader, Dwarf_Die die);

  // The end of the chain, which all copies share.
  Dwarf_Die root;
  std::string_view name;
  std::string_view linkage_name;
  // `file_index` is into the line table of this DIE's unit.
  std::optional<Dwarf_Die> file_owner;
  uint64_t file_index = 0;
  uint32_t line = 0;
  bool is_external = false;
  // A name or a link is there and cannot be read, so an empty name does not mean an anonymous one.
  bool is_incomplete = false;
};

}  // namespace profd
