#include "symbolizer/elf/dwarf/debug_info.h"

#include <ranges>
#include <set>

#include "base/text.h"
#include "symbolizer/elf/symbols/folded.h"

namespace profd {
namespace {

// A split debug file keeps the headers of the sections that it has no contents for.
AddressRange CodeSpanOf(const ObjectFile& file) {
  AddressRange span{UINT64_MAX, 0};
  for (const Section& section : file.sections()) {
    if (!section.is_code() || section.addresses().empty()) continue;
    span = {std::min(span.start, section.addresses().start),
            std::max(span.end, section.addresses().end)};
  }
  return span;
}

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::Open(const std::shared_ptr<const ObjectFile>& file,
                                           const std::shared_ptr<const ObjectFile>& supplement,
                                           SymbolLookup symbol_at, ParseBudget& budget,
                                           Problems& problems) {
  std::unique_ptr<DwarfImage> image = DwarfImage::Open(file, budget, problems);
  if (image == nullptr) return nullptr;
  DieReader reader(std::move(image),
                   supplement ? DwarfImage::Open(supplement, budget, problems) : nullptr,
                   CodeSpanOf(*file));
  return std::unique_ptr<DebugInfo>(
      new DebugInfo(std::move(reader), std::move(symbol_at), problems));
}

DebugInfo::DebugInfo(DieReader reader, SymbolLookup symbol_at, Problems& problems)
    : reader_(std::move(reader)), symbol_at_(std::move(symbol_at)), problems_(problems) {
  IndexUnits();
}

void DebugInfo::IndexUnits() {
  bool is_corrupt = false;
  std::vector<RangeMap<Dwarf_Die>::Entry> entries;
  std::vector<AddressRange> ranges;
  for (Dwarf_Die& unit : reader_.CompilationUnits(is_corrupt)) {
    ranges.clear();
    is_corrupt |= !reader_.AppendRanges(unit, ranges);
    for (const AddressRange range : ranges) entries.push_back({range, unit});
  }
  if (is_corrupt) units_.ReportCorrupt({}, ".debug_info");
  // Each unit that defines an inline function may claim the one copy that the linker kept. That is
  // the first unit's, and the map prefers the first.
  unit_ranges_ = RangeMap<Dwarf_Die>(entries);
  if (!IsLinkedByGold(reader_.main().file())) return;
  for (const auto& [range, unit] : entries) claims_.emplace(range.start, unit);
}

const std::string& DebugInfo::FoldedNameOf(const Dwarf_Die& unit,
                                           const UnitOutline::Function& function) {
  // Any more are an inline function's, and each would have to be read.
  constexpr size_t kMaxUnits = 8;
  const auto [known, is_new] = folded_names_.try_emplace(function.entry);
  if (!is_new) return known->second;
  std::vector<Dwarf_Die> units = {unit};
  for (auto [claim, end] = claims_.equal_range(function.entry);
       claim != end && units.size() < kMaxUnits; ++claim) {
    if (std::ranges::count(units, claim->second.cu, &Dwarf_Die::cu) == 0) {
      units.push_back(claim->second);
    }
  }
  std::set<std::pair<std::string, std::string_view>> twins;
  for (const Dwarf_Die& each : units) {
    for (const UnitOutline::Function& other : units_.OutlineOf(each).functions()) {
      if (other.entry != function.entry) continue;
      const FunctionTable::Function& source = functions_.OfDefinition(other.die, true);
      if (!source.name.empty()) twins.emplace(source.name, BaseName(source.file));
    }
  }
  if (twins.size() < 2) return known->second;
  const auto names = twins | std::views::keys;
  return known->second = FoldedName({names.begin(), names.end()});
}

// A skeleton has lines, but cannot say which inlined function they belong to.
bool DebugInfo::IsSkeleton(Dwarf_Die unit) {
  if (dwarf_hasattr(&unit, DW_AT_dwo_name) == 0 && dwarf_hasattr(&unit, DW_AT_GNU_dwo_name) == 0) {
    return false;
  }
  problems_.Add(reader_.main().file().path() +
                " keeps its debug information in .dwo files, which are not read. For lines and "
                "inlined functions, build without -gsplit-dwarf");
  return true;
}

std::vector<SourceFrame> DebugInfo::FramesAt(uint64_t address) {
  const auto* entry = unit_ranges_.Find(address);
  if (entry == nullptr) return {};
  const Dwarf_Die& unit = entry->value;
  const UnitOutline& outline = units_.OutlineOf(unit);
  const UnitOutline::Function* function = outline.FunctionAt(address);
  // Assembly, and clang's -g1, describe lines without a function.
  if (function == nullptr &&
      (outline.is_corrupt() || reader_.main().is_damaged() || IsSkeleton(unit))) {
    return {};
  }
  if (function != nullptr && !claims_.empty()) {
    if (const std::string& name = FoldedNameOf(unit, *function); !name.empty()) return {{name}};
  }
  const InlineTree* inlines = function != nullptr ? units_.InlinesOf(function->die) : nullptr;
  if (function != nullptr && inlines == nullptr) return {};

  std::string_view file;
  uint32_t line = 0;
  if (const LineRows::Row* row = units_.RowAt(unit, address)) {
    file = units_.PathOf(unit, row->file);
    line = row->line;
  }
  std::vector<SourceFrame> frames;
  const auto add_frame = [&](std::string_view name, const FunctionTable::Function& source) {
    frames.push_back(
        {std::string(name), std::string(source.file), source.line, std::string(file), line});
  };
  const std::string_view symbol = symbol_at_(address);
  if (function == nullptr) {
    if (!symbol.empty() && !file.empty()) add_frame(symbol, {});
    return frames;
  }
  const std::vector<Dwarf_Die> calls = inlines->CallsAt(address);
  frames.reserve(calls.size() + 1);
  for (const Dwarf_Die& call : calls | std::views::reverse) {
    const FunctionTable::Function& callee = functions_.OfInlinedCall(call);
    if (!callee.name.empty()) add_frame(callee.name, callee);
    file = units_.PathOf(call, DieReader::Number(call, DW_AT_call_file).value_or(UINT64_MAX));
    line = DieReader::Number(call, DW_AT_call_line).value_or(0);
  }
  const FunctionTable::Function& outermost = functions_.OfDefinition(function->die, symbol.empty());
  add_frame(symbol.empty() ? outermost.name : symbol, outermost);
  if (frames.back().function.empty()) frames.clear();
  return frames;
}

}  // namespace profd
