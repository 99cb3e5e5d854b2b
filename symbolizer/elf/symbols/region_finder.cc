#include "symbolizer/elf/symbols/region_finder.h"

#include <absl/strings/str_cat.h>

#include "arch/function_bounds.h"
#include "arch/linkage_stubs.h"
#include "base/text.h"
#include "symbolizer/elf/symbols/demangle.h"

namespace profd {
namespace {

// What a map adds to each of its values.
constexpr size_t kNodeBytes = 48;

// The most code that is decoded for one address.
constexpr uint64_t kStretchBytes = 256 << 10;
constexpr uint64_t kLongestUnsizedFunction = 16 << 10;

}  // namespace

RegionFinder::RegionFinder(std::shared_ptr<const ObjectFile> file, const StrippedSymbols& stripped,
                           ParseBudget& budget, Problems& problems)
    : file_(std::move(file)),
      budget_(budget),
      problems_(problems),
      linkage_(*file_, budget, problems) {
  const auto add = [&](const std::shared_ptr<const ObjectFile>& source, uint32_t type) {
    const Section* section = source ? source->FindSectionOfType(type) : nullptr;
    if (section != nullptr) tables_.emplace_back(source, *section, budget, problems);
  };
  add(stripped.complete, SHT_SYMTAB);
  add(file_, SHT_SYMTAB);
  add(file_, SHT_DYNSYM);
  add(stripped.unexported, SHT_SYMTAB);
}

const NativeRegion* RegionFinder::Find(uint64_t address) {
  const auto next = known_.upper_bound(address);
  if (next != known_.end() && next->second->range.Contains(address)) return next->second;
  std::optional<NativeRegion> region = Identify(address);
  if (!region) return nullptr;
  // The sources may disagree about bounds.
  region->range =
      Intersection(region->range, {next == known_.begin() ? 0 : std::prev(next)->first,
                                   next == known_.end() ? UINT64_MAX : next->second->range.start});
  const size_t bytes =
      kNodeBytes + sizeof(*region) + region->name.size() + region->clone_suffix.size();
  if (!region->range.Contains(address) || !budget_.Take(bytes)) return nullptr;
  const uint64_t end = region->range.end;
  return known_.emplace_hint(next, end, &regions_.emplace_back(*std::move(region)))->second;
}

std::optional<NativeRegion> RegionFinder::Identify(uint64_t address) {
  if (std::optional<LinkageStub> stub = linkage_.StubAt(address)) return NameStub(*std::move(stub));
  for (SymbolTable& table : tables_) {
    if (const auto symbol = table.Covering(address)) return RegionOf(*symbol, symbol->range);
  }
  if (has_dropped_unwind_entries_) return std::nullopt;
  std::optional<NativeRegion> region = FindUnsized(address);
  CountUnwindEntries();
  if (!region) return std::nullopt;
  for (SymbolTable& table : tables_) {
    region->range = Intersection(region->range, table.GapAround(address));
  }
  return region;
}

NativeRegion RegionFinder::NameStub(LinkageStub stub) {
  for (SymbolTable& table : tables_) {
    if (!stub.resolver || !stub.symbol.empty()) break;
    stub.symbol = table.ResolvedBy(*stub.resolver).value_or("");
  }
  NativeRegion region = Nameless(stub.range);
  region.is_stub = true;
  if (!stub.symbol.empty()) {
    region.name = SourceName(stub.symbol) + "@plt";
    region.has_symbol = true;
  }
  return region;
}

std::optional<NativeRegion> RegionFinder::FindUnsized(uint64_t address) {
  if (!unwind_entries_) unwind_entries_.emplace(*file_, FrameFormat::kEhFrame);
  if (const std::optional<FrameEntry> entry = unwind_entries_->EntryAt({address})) {
    const std::optional<Symbol> symbol = SymbolOfUnwindEntry(entry->code);
    return symbol ? RegionOf(*symbol, entry->code) : Nameless(entry->code);
  }
  const AddressRange gap = unwind_entries_->GapAround({address});
  if (const Section* section = file_->FindSection(".eh_frame");
      unwind_entries_->saw_damage() && problems_.Check(file_->CheckReadable(*section))) {
    problems_.Add(".eh_frame of " + file_->path() + " is corrupt in part");
  }
  for (SymbolTable& table : tables_) {
    const std::optional<Symbol> label = table.LabelBefore(address);
    if (label && gap.Contains(label->range.start)) {
      return RegionOf(*label, Intersection(label->range, gap));
    }
  }
  return FindByInstructions(address, gap);
}

// musl has no unwind entries, and its functions in assembly have no size.
std::optional<NativeRegion> RegionFinder::FindByInstructions(uint64_t address, AddressRange gap) {
  const auto section = std::ranges::find_if(file_->sections(), [&](const Section& it) {
    return it.is_code() && it.addresses().Contains(address);
  });
  if (section == file_->sections().end() || !budget_.MayGoOn()) return std::nullopt;
  gap = Intersection(gap, section->addresses());
  for (SymbolTable& table : tables_) {
    gap = Intersection(gap, Intersection(table.GapAround(address), table.BetweenStarts(address)));
  }
  if (!gap.Contains(address)) return std::nullopt;
  for (SymbolTable& table : tables_) {
    const std::optional<Symbol> label = table.StartingAt(gap.start);
    if (!label || !label->range.empty()) continue;
    const std::vector<uint8_t> code =
        file_->BytesAt({gap.start}, std::min(gap.size(), kLongestUnsizedFunction));
    const AddressRange function{gap.start, gap.start + CertainFunctionLength(code)};
    if (function.Contains(address)) return RegionOf(*label, function);
    gap.start = function.end;
    break;
  }
  return GuessFunction(address, gap);
}

std::optional<NativeRegion> RegionFinder::GuessFunction(uint64_t address, AddressRange gap) {
  const uint64_t first = address - (address - gap.start) % kStretchBytes;
  const AddressRange stretch{first, first + std::min(gap.end - first, kStretchBytes)};
  auto known = likely_starts_.find(stretch);
  if (known == likely_starts_.end()) {
    const std::vector<uint8_t> code = file_->BytesAt({first}, stretch.size());
    std::vector<uint32_t> starts = LikelyFunctionStarts(code);
    if (code.empty() || !budget_.Take(kNodeBytes + starts.capacity() * sizeof(uint32_t))) {
      return std::nullopt;
    }
    known = likely_starts_.emplace(stretch, std::move(starts)).first;
  }
  const auto next = std::ranges::upper_bound(known->second, address - first);
  return Nameless({first + next[-1], next != known->second.end() ? first + *next : stretch.end});
}

std::optional<Symbol> RegionFinder::SymbolOfUnwindEntry(AddressRange entry) {
  // A signal trampoline's entry starts a byte early, for unwinders that subtract one.
  for (const uint64_t start : {entry.start, entry.start + 1}) {
    for (SymbolTable& table : tables_) {
      std::optional<Symbol> symbol = table.StartingAt(start);
      if (symbol && symbol->range.empty() && entry.Contains(start)) return symbol;
    }
  }
  return file_->path() == "[vdso]" ? SoleTrampolineTo(entry.start) : std::nullopt;
}

// Some kernels' exported vDSO functions are one jump to a static function. Nothing else enters the
// vDSO, so that function is the export's body.
std::optional<Symbol> RegionFinder::SoleTrampolineTo(uint64_t address) {
  if (tables_.empty()) return std::nullopt;
  SymbolTable& table = tables_.front();
  std::vector<AddressRange> trampolines = table.SmallFunctions(kMaxTrampolineSize);
  std::erase_if(trampolines, [&](AddressRange function) {
    return TrampolineTarget(file_->BytesAt({function.start}, function.size()), function.start) !=
           address;
  });
  return trampolines.size() == 1 ? table.StartingAt(trampolines.front().start) : std::nullopt;
}

// Their size is known only once they have been read.
void RegionFinder::CountUnwindEntries() {
  const size_t held = unwind_entries_->bytes_held();
  if (held <= unwind_bytes_) return;
  if (budget_.Take(held - unwind_bytes_)) {
    unwind_bytes_ = held;
  } else {
    unwind_entries_.reset();
    has_dropped_unwind_entries_ = true;
  }
}

std::string RegionFinder::SourceName(std::string_view symbol) {
  return budget_.HasTime() ? Demangle(symbol) : Abridged(symbol);
}

NativeRegion RegionFinder::RegionOf(const Symbol& symbol, AddressRange range) {
  const SymbolParts parts = SplitCloneSuffix(symbol.name);
  if (!symbol.twins.empty()) {
    std::vector<std::string> names = {SourceName(parts.function)};
    for (const std::string& twin : symbol.twins) {
      names.push_back(SourceName(SplitCloneSuffix(twin).function));
    }
    return {.range = range, .name = FoldedName(std::move(names))};
  }
  return {.range = range,
          .name = SourceName(parts.function) + (symbol.is_resolver ? " [resolver]" : ""),
          .clone_suffix = Abridged(parts.clone_suffix)};
}

NativeRegion RegionFinder::Nameless(AddressRange range) const {
  return {.range = range,
          .name = absl::StrCat(ToAbsl(BaseName(file_->path())), "+0x", absl::Hex(range.start)),
          .has_symbol = false};
}

}  // namespace profd
