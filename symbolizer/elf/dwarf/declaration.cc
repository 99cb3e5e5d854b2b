#include "symbolizer/elf/dwarf/declaration.h"

namespace profd {
namespace {

constexpr int kMaxLinks = 8;

std::optional<Dwarf_Die> NextInChain(DieReader& reader, Dwarf_Die die) {
  const std::optional<Dwarf_Die> origin = reader.Follow(die, DW_AT_abstract_origin);
  return origin ? origin : reader.Follow(die, DW_AT_specification);
}

}  // namespace

Dwarf_Die Declaration::RootOf(DieReader& reader, Dwarf_Die die) {
  std::optional<Dwarf_Die> next = die;
  for (int links = 0; next && links < kMaxLinks; ++links) {
    die = *next;
    next = NextInChain(reader, die);
  }
  return die;
}

Declaration Declaration::Of(DieReader& reader, Dwarf_Die die) {
  Declaration result;
  std::optional<Dwarf_Die> next = die;
  for (int links = 0; next && links < kMaxLinks; ++links) {
    result.root = die = *next;
    if (dwarf_tag(&die) <= 0) break;
    if (result.name.empty()) result.name = reader.String(die, DW_AT_name);
    for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
      if (result.linkage_name.empty()) result.linkage_name = reader.String(die, attribute);
    }
    if (const auto file = DieReader::Number(die, DW_AT_decl_file); file && !result.file_owner) {
      result.file_owner = die;
      result.file_index = *file;
    }
    if (result.line == 0) result.line = DieReader::Number(die, DW_AT_decl_line).value_or(0);
    result.is_external |= dwarf_hasattr(&die, DW_AT_external) != 0;
    next = NextInChain(reader, die);
  }
  return result;
}

}  // namespace profd
