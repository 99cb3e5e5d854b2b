#include "symbolizer/elf/dwarf/function_table.h"

#include "symbolizer/elf/dwarf/cxx_spelling.h"
#include "symbolizer/elf/symbols/demangle.h"

namespace profd {
namespace {

// For an entry in the table, apart from its name.
constexpr uint64_t kBytesPerFunction = 128;

std::optional<uint64_t> LanguageOf(const Dwarf_Die& die) {
  const std::optional<Dwarf_Die> unit = DieReader::UnitOf(die);
  return unit ? DieReader::Number(*unit, DW_AT_language) : std::nullopt;
}

bool IsCxx(uint64_t language) {
  // These two are newer than Debian 12's <dwarf.h>.
  constexpr uint64_t kCxx17 = 0x2a;
  constexpr uint64_t kCxx20 = 0x2b;
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == kCxx17 || language == kCxx20;
}

}  // namespace

const FunctionTable::Function& FunctionTable::OfInlinedCall(const Dwarf_Die& call) {
  const std::optional<Dwarf_Die> origin = reader_.Follow(call, DW_AT_abstract_origin);
  return origin ? Of(*origin, call, /*needs_name=*/true) : unknown_;
}

const FunctionTable::Function& FunctionTable::Of(const Dwarf_Die& die, const Dwarf_Die& user,
                                                 bool needs_name) {
  const auto [entry, is_new] = functions_.try_emplace(die.addr);
  Function& function = entry->second;
  if (!is_new && (!needs_name || function.is_named)) return function;
  const Declaration declaration = Declaration::Of(reader_, die);
  if (declaration.file_owner) {
    function.file = units_.PathOf(*declaration.file_owner, declaration.file_index);
    function.line = declaration.line;
  }
  if (needs_name) function.name = NameOf(declaration, user);
  function.is_named = needs_name;
  reader_.budget().Take(kBytesPerFunction + function.name.size());
  return function;
}

std::string FunctionTable::NameOf(const Declaration& declaration, const Dwarf_Die& user) {
  const std::string_view linkage_name = SplitCloneSuffix(declaration.linkage_name).function;
  if (linkage_name.starts_with("_Z") || linkage_name.starts_with("_R"))
    return Demangle(linkage_name);
  if (declaration.name.empty()) return "";
  // The units that dwz makes have no language.
  const bool is_cxx = IsCxx(LanguageOf(declaration.root).value_or(LanguageOf(user).value_or(0)));
  if (!is_cxx && !declaration.is_external) return Abridged(declaration.name);

  // An exported C function's symbol may be any of its aliases: malloc, for __libc_malloc.
  const std::string_view symbol = SymbolOfCopy(declaration, user);
  if (!is_cxx) return Abridged(symbol.empty() ? declaration.name : symbol);
  const std::string_view stem = declaration.name.substr(0, declaration.name.find('<', 1));
  if (symbol.find(stem) != std::string_view::npos) return std::string(symbol);
  return SpellCxxFunction(reader_, units_, declaration);
}

std::string_view FunctionTable::SymbolOfCopy(const Declaration& declaration,
                                             const Dwarf_Die& user) {
  const auto [entry, is_new] = copies_.try_emplace(user.cu);
  if (is_new) entry->second = FindCopies(user);
  const auto copy = entry->second.find(declaration.root.addr);
  return copy == entry->second.end() ? std::string_view() : symbol_at_(copy->second);
}

FunctionTable::Copies FunctionTable::FindCopies(const Dwarf_Die& user) {
  const std::vector<UnitOutline::Function>& functions = units_.OutlineOf(user).functions();
  // Where the linker has folded identical functions into one, its symbol names only one of them.
  std::unordered_map<uint64_t, int> claims;
  for (const UnitOutline::Function& function : functions) ++claims[function.entry];
  Copies copies;
  for (auto [die, entry] : functions) {
    if (claims[entry] == 1 && dwarf_hasattr(&die, DW_AT_abstract_origin) != 0) {
      copies.try_emplace(Declaration::RootOf(reader_, die).addr, entry);
    }
  }
  return copies;
}

}  // namespace profd
