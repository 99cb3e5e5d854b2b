#include "symbolizer/elf/symbols/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <tuple>

#include "base/byte_reader.h"
#include "base/radix_sort.h"

namespace profd {
namespace {

// How many symbols are searched for one that encloses an address, and compared as aliases.
constexpr size_t kMaxNeighbours = 64;
constexpr uint16_t kHiddenVersion = 0x8000;

bool MayBeCode(const Elf64_Sym& symbol) {
  const int type = ELF64_ST_TYPE(symbol.st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && symbol.st_name != 0 &&
         symbol.st_size <= UINT32_MAX && symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
}

RangeSet CodeOf(const ObjectFile& file) {
  std::vector<RangeSet::Entry> code;
  for (const Section& section : file.sections()) {
    if (section.is_code()) code.push_back({section.addresses()});
  }
  return RangeSet(code);
}

// Lower is better. In order: a function, exported, not reserved for the implementation, of the
// current version, strong, short.
auto RankOf(const std::string& name, uint8_t info, bool is_old_version) {
  const size_t underscores = name.starts_with("_Z") ? 0 : name.find_first_not_of('_');
  return std::tuple(ELF64_ST_TYPE(info) != STT_FUNC, ELF64_ST_BIND(info) == STB_LOCAL, underscores,
                    is_old_version, ELF64_ST_BIND(info) == STB_WEAK, name.size(), name);
}

// Cuts "@VERSION" or "@@VERSION" off. Returns whether it was the former, kept for old programs.
bool RemoveVersion(std::string& name) {
  const size_t at = name.find('@');
  if (at == std::string::npos) return false;
  const bool is_old = name[at + 1] != '@';
  name.resize(at);
  return is_old;
}

}  // namespace

absl::Status SymbolTable::Load() {
  const Elf64_Shdr& header = section_.header;
  RETURN_IF_ERROR(file_->CheckDense(section_));
  if (header.sh_link >= file_->sections().size()) {
    return absl::DataLossError(section_.name + " of " + file_->path() + " is corrupt");
  }
  const size_t count = header.sh_size / sizeof(Elf64_Sym);
  if (!budget_.Take(count * sizeof(Entry))) return absl::OkStatus();
  const Section* version_table =
      header.sh_type == SHT_DYNSYM ? file_->FindSectionOfType(SHT_GNU_versym) : nullptr;
  const std::vector<uint8_t> version_bytes =
      file_->ReadIfSmall(version_table, count * sizeof(uint16_t));
  ByteReader versions(version_bytes);
  code_ = CodeOf(*file_);
  std::vector<Entry> entries;
  entries.reserve(count);
  const auto add = [&](const Elf64_Sym& symbol) {
    const bool is_old_version = (versions.Read<uint16_t>() & kHiddenVersion) != 0;
    if (!MayBeCode(symbol) || code_.Find(symbol.st_value) == nullptr) return;
    // A tool that discards local symbols still keeps hidden ones, which the linker made local.
    has_local_functions_ |=
        symbol.st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC) && symbol.st_other == STV_DEFAULT;
    entries.push_back({symbol.st_value, static_cast<uint32_t>(symbol.st_size), symbol.st_name,
                       symbol.st_info, is_old_version});
  };
  RETURN_IF_ERROR(file_->ForEach<Elf64_Sym>(section_, add));
  RadixSort(entries, [](const Entry& entry) { return entry.start; });
  entries_ = std::move(entries);
  return absl::OkStatus();
}

SymbolTable::Entries SymbolTable::entries() {
  if (!std::exchange(is_loaded_, true)) problems_.Check(Load());
  return entries_;
}

std::pair<SymbolTable::Entries, SymbolTable::Entries> SymbolTable::SplitAt(uint64_t address) {
  const Entries all = entries();
  const size_t count = std::ranges::upper_bound(all, address, {}, &Entry::start) - all.begin();
  return {all.first(count).last(std::min(count, kMaxNeighbours)),
          all.subspan(count, std::min(all.size() - count, kMaxNeighbours))};
}

SymbolTable::Entries SymbolTable::AliasesAt(uint64_t address) {
  const Entries before = SplitAt(address).first;
  return {std::ranges::lower_bound(before, address, {}, &Entry::start), before.end()};
}

absl::StatusOr<std::string> SymbolTable::NameOf(const Entry& entry) {
  // One read costs about as much as keeping this many bytes.
  constexpr uint64_t kBytesPerRead = 4096;
  constexpr uint64_t kFewestReads = 64;
  constexpr uint64_t kLargestKept = uint64_t{4} << 20;
  constexpr size_t kLongestKept = 4096;
  const Section& table = file_->sections()[section_.header.sh_link];
  if (++names_read_ == kFewestReads + table.header.sh_size / kBytesPerRead) {
    names_ = file_->ReadIfSmall(&table, kLargestKept);
  }
  if (entry.name_offset < names_.size()) {
    const auto* name = reinterpret_cast<const char*>(&names_[entry.name_offset]);
    const size_t room = std::min(names_.size() - entry.name_offset, kLongestKept);
    if (const size_t length = strnlen(name, room); length < room) return std::string(name, length);
  }
  return file_->ReadString(table, entry.name_offset);
}

template <typename Predicate>
std::optional<Symbol> SymbolTable::Choose(Entries aliases, Predicate is_eligible) {
  std::optional<Symbol> best;
  decltype(RankOf("", 0, false)) best_rank;
  for (const Entry& entry : aliases) {
    if (!is_eligible(entry)) continue;
    auto name = NameOf(entry);
    if (!problems_.Check(name.status())) continue;
    const bool is_old_version = RemoveVersion(*name) || entry.is_old_version;
    auto rank = RankOf(*name, entry.info, is_old_version);
    if (name->empty() || (best && best_rank <= rank)) continue;
    best_rank = std::move(rank);
    best = {
        {entry.start, entry.end()}, *std::move(name), ELF64_ST_TYPE(entry.info) == STT_GNU_IFUNC};
  }
  return best;
}

std::optional<Symbol> SymbolTable::Covering(uint64_t address) {
  const Entry* innermost = nullptr;
  for (const Entry& entry : SplitAt(address).first | std::views::reverse) {
    if (innermost != nullptr && entry.start != innermost->start) break;
    if (address < entry.end() && (innermost == nullptr || entry.size < innermost->size)) {
      innermost = &entry;
    }
  }
  if (innermost == nullptr) return std::nullopt;
  const Entries aliases = AliasesAt(innermost->start);
  std::optional<Symbol> symbol =
      Choose(aliases, [&](const Entry& alias) { return alias.size == innermost->size; });
  if (!symbol) return std::nullopt;
  symbol->range = Intersection(symbol->range, GapAround(address));
  if (aliases.size() > 1) symbol->twins = TwinsOf(symbol->name, aliases, innermost->size);
  return symbol;
}

std::vector<std::string> SymbolTable::TwinsOf(const std::string& name, Entries aliases,
                                              uint32_t size) {
  std::vector<FunctionSymbol> symbols;
  for (const Entry& entry : aliases) {
    if (entry.size != size || ELF64_ST_TYPE(entry.info) != STT_FUNC) continue;
    FunctionSymbol symbol{NameOf(entry).value_or(""),
                          static_cast<uint8_t>(ELF64_ST_BIND(entry.info))};
    const bool is_old_version = RemoveVersion(symbol.name) || entry.is_old_version;
    if (symbol.name == name) {
      symbols.insert(symbols.begin(), std::move(symbol));
    } else if (!is_old_version && !symbol.name.empty()) {
      symbols.push_back(std::move(symbol));
    }
  }
  if (symbols.empty() || symbols.front().name != name) return {};
  return OtherFunctions(std::move(symbols), linker_can_fold_);
}

AddressRange SymbolTable::BetweenStarts(uint64_t address) {
  const auto [before, after] = SplitAt(address);
  return {before.empty() ? 0 : before.back().start,
          after.empty() ? UINT64_MAX : after.front().start};
}

AddressRange SymbolTable::GapAround(uint64_t address) {
  const auto [before, after] = SplitAt(address);
  AddressRange gap{0, UINT64_MAX};
  for (const Entry& entry : before) {
    if (entry.size > 0 && entry.end() <= address) gap.start = std::max(gap.start, entry.end());
  }
  const auto next = std::ranges::find_if(after, [](const Entry& entry) { return entry.size > 0; });
  if (next != after.end()) gap.end = next->start;
  return gap;
}

std::optional<Symbol> SymbolTable::StartingAt(uint64_t address) {
  return Choose(AliasesAt(address), [](const Entry&) { return true; });
}

std::optional<std::string> SymbolTable::ResolvedBy(uint64_t address) {
  std::optional<Symbol> symbol = Choose(AliasesAt(address), [](const Entry& alias) {
    return ELF64_ST_TYPE(alias.info) == STT_GNU_IFUNC;
  });
  return symbol ? std::optional(std::move(symbol->name)) : std::nullopt;
}

std::optional<Symbol> SymbolTable::LabelBefore(uint64_t address) {
  const Entries before = SplitAt(address).first;
  if (!has_local_functions_ || before.empty()) return std::nullopt;
  const Entries aliases = AliasesAt(before.back().start);
  if (std::ranges::any_of(aliases, &Entry::size)) return std::nullopt;
  const AddressRange reach =
      Intersection(BetweenStarts(address), code_.Find(before.back().start)->range);
  std::optional<Symbol> symbol = reach.Contains(address) ? StartingAt(reach.start) : std::nullopt;
  if (symbol) symbol->range = reach;
  return symbol;
}

std::vector<AddressRange> SymbolTable::SmallFunctions(uint64_t max_size) {
  std::vector<AddressRange> ranges;
  for (const Entry& entry : entries()) {
    if (entry.size > 0 && entry.size <= max_size) ranges.push_back({entry.start, entry.end()});
  }
  ranges.erase(std::unique(ranges.begin(), ranges.end()), ranges.end());
  return ranges;
}

}  // namespace profd
