#include "symbolizer/elf/dwarf/reader/die_reader.h"

#include <cstring>

namespace profd {
namespace {

constexpr size_t kMaxRangesOfDie = 1 << 20;
constexpr uint64_t kBytesPerRange = 128;
constexpr size_t kMaxInlineString = 16384;

}  // namespace

bool DieCursor::Next(bool descend) {
  Dwarf_Die next{};
  int result = descend ? dwarf_child(&die_, &next) : 1;
  if (result == 0) {
    ++depth_;
    return MoveTo(next);
  }
  if (result > 0 && depth_ > 0) result = dwarf_siblingof(&die_, &next);
  failed_ = result < 0;
  if (failed_ || depth_ == 0) return false;
  if (result == 0) return MoveTo(next);
  // libdw points at the zero that ends the siblings. Going on from there saves it from parsing
  // them all again to find the parent's sibling.
  auto* position = static_cast<uint8_t*>(next.addr);
  for (; position != nullptr && position < unit_end_; ++position) {
    if (*position != 0) return MoveTo({.addr = position, .cu = die_.cu});
    if (--depth_ == 0) break;
  }
  return false;
}

bool DieCursor::MoveTo(Dwarf_Die next) {
  const bool moves_forward = next.addr > die_.addr && next.addr < unit_end_;
  die_ = next;
  tag_ = moves_forward && budget_->MayGoOn() ? dwarf_tag(&die_) : 0;
  failed_ = tag_ <= 0;
  return !failed_;
}

DieReader::DieReader(std::unique_ptr<DwarfImage> main, std::unique_ptr<DwarfImage> supplement,
                     AddressRange code)
    : supplement_(std::move(supplement)), main_(std::move(main)), code_(code) {
  if (supplement_) dwarf_setalt(main_->dwarf(), supplement_->dwarf());
}

std::vector<Dwarf_Die> DieReader::CompilationUnits(bool& is_corrupt) {
  std::vector<Dwarf_Die> units;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  // Asking for the last result, a skeleton's full unit, would make libdw open a .dwo file.
  while (dwarf_get_units(main_->dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    const int tag = root.addr == nullptr ? 0 : dwarf_tag(&root);
    if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit) {
      units.push_back(root);
    } else if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit) {
      is_corrupt = true;
    }
  }
  return units;
}

std::optional<DieCursor> DieReader::Below(Dwarf_Die die) {
  const Bytes unit = LoadUnitOf(die);
  return unit.empty() ? std::nullopt : std::optional(DieCursor(die, unit, budget()));
}

std::optional<Dwarf_Die> DieReader::Follow(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute reference;
  Dwarf_Die target;
  if (!budget().MayGoOn() || dwarf_attr(&die, attribute, &reference) == nullptr) {
    return std::nullopt;
  }
  const bool is_found = reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8
                            ? FindInSupplement(reference, target)
                            : dwarf_formref_die(&reference, &target) != nullptr;
  if (!is_found || (target.cu != die.cu && LoadUnitOf(target).empty())) return std::nullopt;
  return target;
}

// libdw 0.188 looks for these in the referring file.
bool DieReader::FindInSupplement(const Dwarf_Attribute& reference, Dwarf_Die& target) {
  uint64_t offset = 0;
  std::memcpy(&offset, reference.valp, reference.form == DW_FORM_ref_sup4 ? 4 : 8);
  return supplement_ && dwarf_offdie(supplement_->dwarf(), offset, &target) != nullptr;
}

std::string_view DieReader::String(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  const char* text = dwarf_formstring(dwarf_attr(&die, attribute, &value));
  if (text == nullptr) return {};
  for (DwarfImage* image : {main_.get(), supplement_.get()}) {
    const auto offset = image != nullptr ? image->OffsetIn(DwarfSection::kStr, text) : std::nullopt;
    if (offset) return image->LoadString(DwarfSection::kStr, *offset);
  }
  return {text, strnlen(text, kMaxInlineString)};
}

std::optional<uint64_t> DieReader::Number(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, attribute, &value), &number) != 0) return std::nullopt;
  return number;
}

bool DieReader::AppendRanges(Dwarf_Die& die, std::vector<AddressRange>& ranges) const {
  Dwarf_Addr base = 0;
  AddressRange range;
  ptrdiff_t next = 0;
  for (size_t count = 0; count < kMaxRangesOfDie && budget().MayGoOn(); ++count) {
    next = dwarf_ranges(&die, next, &base, &range.start, &range.end);
    if (next <= 0) return next == 0;
    // Linkers leave the entries of discarded code in place, with an address such as 0 or -1.
    if (!code_.Contains(range.start) || range.empty()) continue;
    if (budget().Take(kBytesPerRange)) ranges.push_back(range);
  }
  return false;
}

std::optional<Dwarf_Die> DieReader::UnitOf(Dwarf_Die die) {
  Dwarf_Die unit;
  if (dwarf_diecu(&die, &unit, nullptr, nullptr) == nullptr) return std::nullopt;
  return unit;
}

DwarfImage& DieReader::ImageOf(const Dwarf_Die& die) {
  return supplement_ && supplement_->OffsetIn(DwarfSection::kInfo, die.addr) ? *supplement_
                                                                             : *main_;
}

Bytes DieReader::LoadUnitOf(const Dwarf_Die& die) {
  DwarfImage& image = ImageOf(die);
  const std::optional<uint64_t> offset = image.OffsetIn(DwarfSection::kInfo, die.addr);
  return offset ? image.LoadUnitAround(*offset) : Bytes();
}

}  // namespace profd
