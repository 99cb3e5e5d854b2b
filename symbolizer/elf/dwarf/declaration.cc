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
    const auto has = [&](unsigned attribute) { return dwarf_hasattr(&die, attribute) != 0; };
    const auto read = [&](unsigned attribute, std::string_view& text) {
      if (!text.empty() || !has(attribute)) return;
      text = reader.String(die, attribute);
      result.is_incomplete |= text.empty();
    };
    read(DW_AT_name, result.name);
    read(DW_AT_linkage_name, result.linkage_name);
    read(DW_AT_MIPS_linkage_name, result.linkage_name);
    if (const auto file = DieReader::Number(die, DW_AT_decl_file); file && !result.file_owner) {
      result.file_owner = die;
      result.file_index = *file;
    }
    if (result.line == 0) result.line = DieReader::Number(die, DW_AT_decl_line).value_or(0);
    result.is_external |= has(DW_AT_external);
    next = NextInChain(reader, die);
    result.is_incomplete |= !next && (has(DW_AT_abstract_origin) || has(DW_AT_specification));
  }
  return result;
}

}  // namespace profd
