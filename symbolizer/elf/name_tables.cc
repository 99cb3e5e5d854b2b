#include "symbolizer/elf/name_tables.h"

#include <absl/strings/str_cat.h>

#include "symbolizer/elf/debug_files/compression.h"

namespace profd {

NameTables::NameTables(std::shared_ptr<const ObjectFile> file, DebugFiles files,
                       ParseBudget symbol_budget, ParseBudget dwarf_budget, Problems& problems)
    : file_(std::move(file)),
      files_(std::move(files)),
      problems_(problems),
      symbol_budget_(symbol_budget),
      dwarf_budget_(dwarf_budget) {
  if (file_->headers().has_too_many_sections) {
    problems_.Add(absl::StrCat(file_->path(), " has over ", ElfHeaders::kMaxSections,
                               " sections, so only its exported functions have names"));
  }
}

StrippedSymbols NameTables::FindStrippedSymbols() {
  if (files_.split && files_.split->FindSectionOfType(SHT_SYMTAB) != nullptr)
    return {.complete = files_.split};
  const auto packed = OpenMiniDebugInfo(*file_);
  if (!problems_.Check(packed.status()) || *packed == nullptr) return {};
  return {.unexported = symbol_budget_.Take((*packed)->stamp().size) ? *packed : nullptr};
}

std::optional<NativeRegion> NameTables::RegionAt(uint64_t address) {
  const NativeRegion* region = regions_.Find(address);
  ReportLimit(symbol_budget_, "the symbols of ", "some functions have no name");
  return region != nullptr ? std::optional(*region) : std::nullopt;
}

std::vector<SourceFrame> NameTables::FramesAt(uint64_t address) {
  if (!files_.dwarf || (has_opened_dwarf_ && !debug_info_)) return {};
  // The lines and inlined calls of folded code are those of any one of its functions.
  const NativeRegion* region = regions_.Find(address);
  if (region != nullptr && IsFoldedName(region->name)) return {};
  if (!std::exchange(has_opened_dwarf_, true) && dwarf_budget_.MayGoOn()) {
    debug_info_ = DebugInfo::Open(
        files_.dwarf, files_.supplement, [this](uint64_t at) { return SymbolAt(at); },
        dwarf_budget_, problems_);
  }
  std::vector<SourceFrame> frames;
  if (debug_info_) frames = debug_info_->FramesAt(address);
  if (dwarf_budget_.MayGoOn()) return frames;
  // This answer may lack an inlined call, and so give its lines to the caller.
  debug_info_.reset();
  ReportLimit(dwarf_budget_, "the DWARF of ", "some lines and inlined functions are not shown");
  return {};
}

std::string_view NameTables::SymbolAt(uint64_t address) {
  const NativeRegion* region = regions_.Find(address);
  const bool is_one_function =
      region != nullptr && region->has_symbol && !IsFoldedName(region->name);
  return is_one_function ? region->name : std::string_view();
}

void NameTables::ReportLimit(const ParseBudget& budget, const char* what, const char* effect) {
  if (!budget.has_refused()) return;
  problems_.Add(absl::StrCat(what, file_->path(), " would take over ", budget.max_bytes() >> 20,
                             " MiB of memory, so ", effect));
}

}  // namespace profd
