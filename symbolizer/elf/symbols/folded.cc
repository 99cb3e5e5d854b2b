#include "symbolizer/elf/symbols/folded.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "symbolizer/elf/symbols/demangle.h"

namespace profd {
namespace {

constexpr const char* kMark = "[Folded] ";
constexpr size_t kMaxNames = 8;

bool IsMangled(std::string_view name) { return name.starts_with("_Z") || name.starts_with("_R"); }

// A constructor or destructor has up to three symbols, which differ in the digit after a C or a D.
bool AreVariants(std::string_view a, std::string_view b) {
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  return a.size() == b.size() && at > 0 && at < a.size() &&
         (a[at - 1] == 'C' || a[at - 1] == 'D') && a.substr(at + 1) == b.substr(at + 1) &&
         Demangle(a) == Demangle(b);
}

// C libraries make their aliases weak, or give them names that the standard reserves.
bool IsLikeALibrarysAlias(const FunctionSymbol& symbol) {
  return symbol.binding == STB_WEAK || symbol.name.starts_with('_');
}

// Allocators make these aliases of one another, and of malloc and free.
bool IsNewOrDelete(std::string_view name) {
  return name.starts_with("_Znw") || name.starts_with("_Zna") || name.starts_with("_Zdl") ||
         name.starts_with("_Zda");
}

// An allocator's own names for those, and for the rest of malloc's kin.
bool IsAllocatorEntry(std::string_view name) {
  constexpr auto kEntries = std::to_array<std::string_view>(
      {"malloc", "calloc", "realloc", "free", "cfree", "valloc", "pvalloc", "memalign",
       "aligned_alloc", "posix_memalign", "malloc_size", "malloc_usable_size"});
  if (IsNewOrDelete(name) || name.starts_with("tc_new") || name.starts_with("tc_delete"))
    return true;
  for (const std::string_view prefix : {"__libc_", "tc_", "je_", "mi_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return std::ranges::count(kEntries, name) > 0;
}

bool Holds(std::string_view name, std::string_view part) {
  part.remove_prefix(std::min(part.find_first_not_of('_'), part.size()));
  return name.find(part) != std::string_view::npos;
}

}  // namespace

std::string FoldedName(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  if (names.size() > kMaxNames) {
    names[kMaxNames - 1] = absl::StrCat(names.size() - kMaxNames + 1, " more");
    names.resize(kMaxNames);
  }
  return Abridged(kMark + absl::StrJoin(names, " | "));
}

bool IsFoldedName(std::string_view name) { return name.starts_with(kMark); }

bool IsLinkedByGold(const ObjectFile& file) {
  return file.FindSection(".note.gnu.gold-version") != nullptr;
}

// lld and mold sign the file in a section that packagers strip. But only they put the unwind tables
// before the code.
bool LinkerCanFold(const ObjectFile& file) {
  const auto start_of = [&](std::string_view name) {
    const auto section = std::ranges::find(file.sections(), name, &Section::name);
    return section != file.sections().end() ? section->header.sh_addr : 0;
  };
  const uint64_t tables = start_of(".eh_frame");
  return IsLinkedByGold(file) || (tables != 0 && tables < start_of(".text"));
}

bool AreAliases(const FunctionSymbol& a, const FunctionSymbol& b, bool linker_can_fold) {
  // Otherwise they are static functions of two source files.
  if (a.name == b.name) return a.binding != STB_LOCAL || b.binding != STB_LOCAL || !linker_can_fold;
  const std::string_view first = SplitCloneSuffix(a.name).function;
  const std::string_view second = SplitCloneSuffix(b.name).function;
  if (first == second || (IsAllocatorEntry(first) && IsAllocatorEntry(second))) return true;
  const auto is_like_c = [](std::string_view name) {
    return !IsMangled(name) || IsNewOrDelete(name);
  };
  if (!is_like_c(first) || !is_like_c(second)) return AreVariants(first, second);
  const bool by_convention = IsLikeALibrarysAlias(a) || IsLikeALibrarysAlias(b);
  const bool by_spelling = Holds(first, second) || Holds(second, first);
  if (linker_can_fold) return by_convention && by_spelling;
  // A compiler folds a C function only if it is static.
  if (a.binding != STB_LOCAL && b.binding != STB_LOCAL) return by_convention || by_spelling;
  return by_convention;
}

std::vector<std::string> OtherFunctions(std::vector<FunctionSymbol> symbols, bool linker_can_fold) {
  std::vector<std::string> names;
  // Those before `known` belong to a function that has been met. An alias of an alias is one too.
  auto known = symbols.begin();
  for (auto next = symbols.begin(); next != symbols.end(); ++next) {
    if (next == known) {
      if (next != symbols.begin()) names.push_back(next->name);
      ++known;
    }
    known = std::partition(known, symbols.end(), [&](const FunctionSymbol& other) {
      return AreAliases(*next, other, linker_can_fold);
    });
  }
  return names;
}

}  // namespace profd
