#include "runtimes/dart/image/symbol_list.h"

#include <algorithm>
#include <cstring>

namespace profd::dart {
namespace {

constexpr size_t kLongestName = 4096;

}  // namespace

absl::StatusOr<SymbolList> SymbolList::ParseSymFile(Bytes bytes) {
  ByteReader reader(bytes);
  const auto count = reader.Read<uint32_t>();
  ByteReader table(reader.Take(size_t{count} * sizeof(Entry)));
  const Bytes names = reader.Take(reader.remaining());
  if (!reader.ok() || names.empty() || names.back() != 0) {
    return absl::DataLossError("it is truncated");
  }
  std::vector<Entry> entries(count);
  for (Entry& entry : entries) {
    entry = table.Read<Entry>();
    if (entry.name_offset >= names.size()) return absl::DataLossError("a name lies outside it");
  }
  return SymbolList(std::move(entries), {names.begin(), names.end()});
}

SymbolList SymbolList::FromTable(const ObjectFile& file, uint32_t type, uint64_t max_bytes) {
  const Section* table = file.FindSectionOfType(type);
  if (table == nullptr || table->header.sh_link >= file.sections().size()) return {};
  const std::vector<uint8_t> symbols = file.ReadIfSmall(table, max_bytes);
  const std::vector<uint8_t> names =
      file.ReadIfSmall(&file.sections()[table->header.sh_link], max_bytes);
  std::vector<Entry> entries;
  for (ByteReader reader(symbols); reader.remaining() >= sizeof(Elf64_Sym);) {
    const auto symbol = reader.Read<Elf64_Sym>();
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size() ||
        (symbol.st_value | symbol.st_size) > UINT32_MAX) {
      continue;
    }
    entries.push_back({static_cast<uint32_t>(symbol.st_value),
                       static_cast<uint32_t>(symbol.st_size), symbol.st_name});
  }
  return {std::move(entries), {names.begin(), names.end()}};
}

SymbolList::SymbolList(const std::vector<std::pair<AddressRange, std::string>>& symbols) {
  for (const auto& [range, name] : symbols) {
    if (range.end > UINT32_MAX) continue;
    entries_.push_back({static_cast<uint32_t>(range.start), static_cast<uint32_t>(range.size()),
                        static_cast<uint32_t>(names_.size())});
    names_.append(name).push_back('\0');
  }
  std::ranges::stable_sort(entries_, {}, &Entry::start);
}

SymbolList::SymbolList(std::vector<Entry> entries, std::string names)
    : entries_(std::move(entries)), names_(std::move(names)) {
  std::ranges::stable_sort(entries_, {}, &Entry::start);
}

SymbolList::Symbol SymbolList::SymbolOf(const Entry& entry) const {
  const char* name = names_.c_str() + entry.name_offset;
  return {{entry.start, uint64_t{entry.start} + entry.size}, {name, strnlen(name, kLongestName)}};
}

std::optional<SymbolList::Symbol> SymbolList::Covering(uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin()) return std::nullopt;
  const std::optional<Symbol> symbol = StartingAt(std::prev(after)->start);
  return symbol && symbol->range.Contains(address) ? symbol : std::nullopt;
}

std::optional<SymbolList::Symbol> SymbolList::StartingAt(uint64_t address) const {
  const auto found = std::ranges::lower_bound(entries_, address, {}, &Entry::start);
  if (found == entries_.end() || found->start != address) return std::nullopt;
  return SymbolOf(*found);
}

std::optional<SymbolList::Symbol> SymbolList::Named(std::string_view name) const {
  for (const Entry& entry : entries_) {
    const char* text = names_.c_str() + entry.name_offset;
    const size_t length = strnlen(text, std::min(name.size() + 1, kLongestName));
    if (std::string_view(text, length) == name) return SymbolOf(entry);
  }
  return std::nullopt;
}

std::vector<SymbolList::Symbol> SymbolList::Within(AddressRange range) const {
  std::vector<Symbol> symbols;
  for (auto entry = std::ranges::lower_bound(entries_, range.start, {}, &Entry::start);
       entry != entries_.end() && entry->start < range.end; ++entry) {
    symbols.push_back(SymbolOf(*entry));
  }
  return symbols;
}

}  // namespace profd::dart
