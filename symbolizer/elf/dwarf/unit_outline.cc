#include "symbolizer/elf/dwarf/unit_outline.h"

namespace profd {
namespace {

constexpr size_t kMaxDepth = 1024;

bool IsType(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
         tag == DW_TAG_enumeration_type;
}

// Only C++ needs scopes for its names, and only there and in Rust do types hold functions.
bool CanNestInTypes(Dwarf_Die unit) {
  const uint64_t language = DieReader::Number(unit, DW_AT_language).value_or(0);
  return language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 &&
         language != DW_LANG_C11;
}

}  // namespace

UnitOutline::UnitOutline(DieReader& reader, Dwarf_Die unit) : unit_(unit.cu) {
  std::optional<DieCursor> cursor = reader.Below(unit);
  const bool can_nest_in_types = CanNestInTypes(unit);
  std::vector<RangeMap<uint32_t>::Entry> code;
  // The scopes around the cursor, with their depths.
  std::vector<std::pair<uint32_t, size_t>> open;
  for (bool descend = true; cursor && cursor->Next(descend);) {
    Dwarf_Die& die = cursor->die();
    const int tag = cursor->tag();
    for (; !open.empty() && open.back().second >= cursor->depth(); open.pop_back()) {
      scopes_[open.back().first].end = die.addr;
    }
    describes_parameters_ |=
        tag == DW_TAG_formal_parameter || tag == DW_TAG_base_type || tag == DW_TAG_imported_unit;
    const bool is_definition =
        tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration) == 0;
    if (is_definition) AddFunction(reader, die, code);
    const bool is_scope = is_definition || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                          (can_nest_in_types && IsType(tag));
    descend = (is_scope || tag == DW_TAG_lexical_block) && dwarf_haschildren(&die) > 0;
    if (is_scope && descend) {
      if (open.size() == kMaxDepth || !reader.budget().Take(2 * sizeof(Scope))) {
        is_corrupt_ = true;
        break;
      }
      scopes_.push_back({.start = die.addr, .parent = open.empty() ? kTop : open.back().first});
      open.emplace_back(scopes_.size() - 1, cursor->depth());
    }
  }
  is_corrupt_ |= !cursor || cursor->failed();
  function_indexes_ = RangeMap<uint32_t>(code);
  scopes_.shrink_to_fit();
}

void UnitOutline::AddFunction(DieReader& reader, Dwarf_Die& die,
                              std::vector<RangeMap<uint32_t>::Entry>& code) {
  if (dwarf_hasattr(&die, DW_AT_low_pc) == 0 && dwarf_hasattr(&die, DW_AT_ranges) == 0) return;
  std::vector<AddressRange> ranges;
  is_corrupt_ |= !reader.AppendRanges(die, ranges);
  if (ranges.empty()) return;
  for (const AddressRange range : ranges) {
    code.push_back({range, static_cast<uint32_t>(functions_.size())});
  }
  functions_.push_back({die, ranges.front().start});
}

const UnitOutline::Function* UnitOutline::FunctionAt(uint64_t address) const {
  const auto* entry = function_indexes_.Find(address);
  return entry == nullptr ? nullptr : &functions_[entry->value];
}

std::optional<Dwarf_Die> UnitOutline::ScopeOf(const Dwarf_Die& die) const {
  const auto next = std::ranges::lower_bound(scopes_, die.addr, {}, &Scope::start);
  if (next == scopes_.begin()) return std::nullopt;
  for (uint32_t i = next - scopes_.begin() - 1; i != kTop; i = scopes_[i].parent) {
    const Scope& scope = scopes_[i];
    if (scope.end == nullptr || die.addr < scope.end) return Dwarf_Die{scope.start, unit_};
  }
  return std::nullopt;
}

}  // namespace profd
