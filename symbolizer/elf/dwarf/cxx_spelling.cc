#include "symbolizer/elf/dwarf/cxx_spelling.h"

#include <array>

#include "symbolizer/elf/symbols/demangle.h"

namespace profd {
namespace {

// GCC's names for the built-in types, and the demangler's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kBuiltInTypes = {{
    {"short int", "short"},
    {"short unsigned int", "unsigned short"},
    {"long int", "long"},
    {"long unsigned int", "unsigned long"},
    {"long long int", "long long"},
    {"long long unsigned int", "unsigned long long"},
    {"__int128 unsigned", "unsigned __int128"},
}};

std::string BuiltInType(std::string_view name) {
  for (const auto& [gcc, demangler] : kBuiltInTypes) {
    if (name == gcc) return std::string(demangler);
  }
  return std::string(name);
}

int TagOf(std::optional<Dwarf_Die> die) { return die ? dwarf_tag(&*die) : 0; }

// Spells one function. References may form cycles, so its steps are counted.
class Speller {
 public:
  Speller(DieReader& reader, UnitCache& units) : reader_(reader), units_(units) {}

  std::string Function(const Declaration& function) {
    if (function.linkage_name.starts_with("_Z")) return Demangle(function.linkage_name);
    has_gaps_ |= function.is_incomplete;
    const std::string scope = ScopeOf(function.root, function.name.starts_with("operator()"));
    std::string name = scope + std::string(function.name);
    // main, and extern "C".
    if (scope.empty() && function.is_external && function.name.find('<') == std::string::npos) {
      return name;
    }
    if (!units_.OutlineOf(function.root).describes_parameters()) return name;
    return name + Parameters(function.root).value_or("");
  }

  // Whether a part of what was spelled could not be read.
  bool has_gaps() const { return has_gaps_; }

 private:
  bool TakeStep() {
    if (steps_left_ == 0) return false;
    --steps_left_;
    return true;
  }

  // With its "::", or empty.
  std::string ScopeOf(const Dwarf_Die& die, bool is_call_operator = false) {
    const UnitOutline& outline = units_.OutlineOf(die);
    has_gaps_ |= outline.is_corrupt();
    const std::optional<Dwarf_Die> scope = outline.ScopeOf(die);
    if (!scope || !TakeStep()) return "";
    const Declaration declaration = Declaration::Of(reader_, *scope);
    if (TagOf(scope) == DW_TAG_subprogram) return Function(declaration) + "::";
    return Qualified(declaration, is_call_operator) + "::";
  }

  std::string Qualified(const Declaration& declaration, bool is_lambda) {
    has_gaps_ |= declaration.is_incomplete;
    const std::string scope = ScopeOf(declaration.root);
    if (!declaration.name.empty()) return scope + std::string(declaration.name);
    if (TagOf(declaration.root) == DW_TAG_namespace) return scope + "(anonymous namespace)";
    // The demangler numbers these, in an order that DWARF does not keep.
    const std::string place =
        declaration.line == 0 ? "" : " at line " + std::to_string(declaration.line);
    return scope + (is_lambda ? "{lambda" : "{unnamed type") + place + "}";
  }

  std::optional<std::string> Parameters(Dwarf_Die function) {
    std::optional<DieCursor> cursor = reader_.Below(function);
    std::string list;
    bool is_const_method = false;
    for (bool descend = true; cursor && cursor->Next(descend);) {
      descend = cursor->tag() == DW_TAG_GNU_formal_parameter_pack;
      std::optional<std::string> parameter = "...";
      if (cursor->tag() == DW_TAG_formal_parameter) {
        const std::optional<Dwarf_Die> type = Unqualified(TypeOf(cursor->die()));
        if (dwarf_hasattr(&cursor->die(), DW_AT_artificial) != 0) {
          is_const_method |= type && TagOf(TypeOf(*type)) == DW_TAG_const_type;
          continue;
        }
        parameter = type ? Type(type) : std::nullopt;
      } else if (cursor->tag() != DW_TAG_unspecified_parameters) {
        continue;
      } else if (!TakeStep()) {
        return std::nullopt;
      }
      if (!parameter) return std::nullopt;
      list += (list.empty() ? "" : ", ") + *parameter;
    }
    if (!cursor || cursor->failed()) return std::nullopt;
    return "(" + list + (is_const_method ? ") const" : ")");
  }

  std::optional<Dwarf_Die> TypeOf(Dwarf_Die die) { return reader_.Follow(die, DW_AT_type); }

  // A parameter's own qualifiers are no part of the signature.
  std::optional<Dwarf_Die> Unqualified(std::optional<Dwarf_Die> type) {
    while (TakeStep() && (TagOf(type) == DW_TAG_const_type || TagOf(type) == DW_TAG_volatile_type ||
                          TagOf(type) == DW_TAG_restrict_type)) {
      type = TypeOf(*type);
    }
    return type;
  }

  std::optional<std::string> Type(std::optional<Dwarf_Die> type) {
    if (!TakeStep()) return std::nullopt;
    switch (TagOf(type)) {
      case DW_TAG_base_type:
      case DW_TAG_unspecified_type:
        return BuiltInType(Qualified(Declaration::Of(reader_, *type), false));
      case DW_TAG_class_type:
      case DW_TAG_enumeration_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
        return Qualified(Declaration::Of(reader_, *type), false);
      case DW_TAG_typedef:
        return Typedef(*type);
      case DW_TAG_const_type:
        return Derived(*type, " const");
      case DW_TAG_volatile_type:
        return Derived(*type, " volatile");
      case DW_TAG_pointer_type:
        return Derived(*type, "*");
      case DW_TAG_reference_type:
        return Derived(*type, "&");
      case DW_TAG_rvalue_reference_type:
        return Derived(*type, "&&");
      default:
        return std::nullopt;
    }
  }

  // A signature sees through a typedef, unless that is a structure's only name.
  std::optional<std::string> Typedef(Dwarf_Die type) {
    std::optional<std::string> underlying = Derived(type, "");
    if (!underlying || !underlying->ends_with('}')) return underlying;
    return Qualified(Declaration::Of(reader_, type), false);
  }

  std::optional<std::string> Derived(Dwarf_Die type, const std::string& suffix) {
    if (dwarf_hasattr(&type, DW_AT_type) == 0) return "void" + suffix;
    std::optional<Dwarf_Die> base = TypeOf(type);
    if (TagOf(base) == DW_TAG_typedef && TagOf(TypeOf(*base)) == DW_TAG_subroutine_type) {
      base = TypeOf(*base);
    }
    if (TagOf(base) == DW_TAG_subroutine_type) {
      const std::optional<std::string> result = TakeStep() ? Derived(*base, "") : std::nullopt;
      const std::optional<std::string> parameters = result ? Parameters(*base) : std::nullopt;
      return parameters ? std::optional(*result + " (" + suffix + ")" + *parameters) : std::nullopt;
    }
    const std::optional<std::string> name = Type(base);
    return name ? std::optional(*name + suffix) : std::nullopt;
  }

  DieReader& reader_;
  UnitCache& units_;
  int steps_left_ = 200;
  bool has_gaps_ = false;
};

}  // namespace

std::string SpellCxxFunction(DieReader& reader, UnitCache& units, const Declaration& function) {
  Speller speller(reader, units);
  const std::string name = speller.Function(function);
  return speller.has_gaps() ? "" : Abridged(name);
}

}  // namespace profd
