#include "symbolizer/elf/dwarf/unit_cache.h"

namespace profd {
namespace {

// For an entry in one of the maps, apart from what it points to.
constexpr uint64_t kBytesPerEntry = 256;

}  // namespace

const UnitOutline& UnitCache::OutlineOf(const Dwarf_Die& die) {
  const auto [entry, is_new] =
      outlines_.try_emplace(die.cu, reader_, DieReader::UnitOf(die).value_or(die));
  if (is_new && entry->second.is_corrupt()) ReportCorrupt(die, ".debug_info");
  return entry->second;
}

const InlineTree* UnitCache::InlinesOf(const Dwarf_Die& function) {
  const auto [entry, is_new] = inlines_.try_emplace(function.addr);
  if (is_new) {
    reader_.budget().Take(kBytesPerEntry);
    entry->second = InlineTree::Read(reader_, function);
    if (!entry->second) ReportCorrupt(function, ".debug_info");
  }
  return entry->second ? &*entry->second : nullptr;
}

const LineRows::Row* UnitCache::RowAt(const Dwarf_Die& die, uint64_t address) {
  Lines& lines = LinesOf(die);
  if (lines.header && !std::exchange(lines.has_read_rows, true)) {
    lines.rows = LineRows::Read(reader_.ImageOf(die), *lines.header, reader_.code());
    if (!lines.rows) ReportCorrupt(die, ".debug_line");
  }
  return lines.rows ? lines.rows->Find(address) : nullptr;
}

const std::string& UnitCache::PathOf(const Dwarf_Die& die, uint64_t file_index) {
  Lines& lines = LinesOf(die);
  const auto [entry, is_new] = lines.paths.try_emplace(file_index);
  if (is_new && lines.header) entry->second = lines.header->PathOf(file_index);
  if (is_new) reader_.budget().Take(kBytesPerEntry + entry->second.size());
  return entry->second;
}

void UnitCache::ReportCorrupt(const Dwarf_Die& die, const char* section) {
  const DwarfImage& image = reader_.ImageOf(die);
  // A damaged image has already given the cause.
  if (image.is_damaged()) return;
  problems_.Add(section + (" of " + image.file().path()) +
                " is corrupt in part, so some lines and inlined functions are not shown");
}

UnitCache::Lines& UnitCache::LinesOf(const Dwarf_Die& die) {
  const auto [entry, is_new] = lines_.try_emplace(die.cu);
  Lines& lines = entry->second;
  std::optional<Dwarf_Die> unit = is_new ? DieReader::UnitOf(die) : std::nullopt;
  if (!unit || dwarf_hasattr(&*unit, DW_AT_stmt_list) == 0) return lines;
  if (const std::optional<uint64_t> offset = DieReader::Number(*unit, DW_AT_stmt_list)) {
    lines.header =
        LineHeader::Read(reader_.ImageOf(die), *offset, reader_.String(*unit, DW_AT_comp_dir));
  }
  if (!lines.header) ReportCorrupt(die, ".debug_line");
  return lines;
}

}  // namespace profd
