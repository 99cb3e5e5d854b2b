#include "symbolizer/elf/symbols/demangle.h"

// Or libiberty would declare a basename that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <memory>
#include <optional>
#include <set>
#include <vector>

namespace profd {
namespace {

constexpr size_t kMaxSymbol = 8192;
constexpr size_t kMaxName = 4096;
constexpr int kCxxOptions = DMGL_PARAMS | DMGL_ANSI;

// Collects a demangler's output. Back references let a short symbol expand exponentially, and a
// jump is the only way to stop libiberty. Its printers hold nothing that would need freeing, except
// while Rust's hands over a name that is not ASCII.
class BoundedOutput {
 public:
  explicit BoundedOutput(bool is_rust = false) : is_rust_(is_rust) {}

  template <typename Printer>
  std::optional<std::string> Collect(Printer print) {
    if (setjmp(full_) != 0) return text_ + "...";
    if (print(&Append, this) == 0) return std::nullopt;
    return is_cut_ ? text_ + "..." : std::move(text_);
  }

 private:
  static void Append(const char* piece, size_t size, void* opaque) {
    auto* self = static_cast<BoundedOutput*>(opaque);
    const size_t room = kMaxName - self->text_.size();
    self->text_.append(piece, std::min(size, room));
    if (size <= room) return;
    self->is_cut_ = true;
    const auto is_ascii = [](char letter) { return (letter & 0x80) == 0; };
    if (!self->is_rust_ || std::all_of(piece, piece + size, is_ascii)) std::longjmp(self->full_, 1);
  }

  const bool is_rust_;
  bool is_cut_ = false;
  std::string text_;
  std::jmp_buf full_;
};

std::array<const demangle_component*, 2> ChildrenOf(const demangle_component& node) {
  switch (node.type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
      return {};
    case DEMANGLE_COMPONENT_CTOR:
      return {node.u.s_ctor.name};
    case DEMANGLE_COMPONENT_DTOR:
      return {node.u.s_dtor.name};
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
      return {node.u.s_extended_operator.name};
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_LAMBDA:
      return {node.u.s_unary_num.sub};
    default:
      return {node.u.s_binary.left, node.u.s_binary.right};
  }
}

// How many template parameters a list of arguments consists of, apart from those inside types.
size_t BareParametersIn(const demangle_component* list) {
  size_t count = 0;
  for (std::vector<const demangle_component*> pending = {list}; !pending.empty();) {
    const demangle_component* node = pending.back();
    pending.pop_back();
    if (node == nullptr) continue;
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM) ++count;
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST ||
        node->type == DEMANGLE_COMPONENT_PACK_EXPANSION) {
      pending.insert(pending.end(), {node->u.s_binary.left, node->u.s_binary.right});
    }
  }
  return count;
}

// The printer does three things without printing anything. It searches the expanded tree for a
// parameter pack. It takes stack space for each pair of a template and a reference to a template
// parameter. And it follows each parameter in a pack to the enclosing function's pack, and so on
// outwards, even if the last is empty.
bool IsCheapToPrint(const demangle_component* tree) {
  constexpr size_t kMaxNodes = 100'000;
  constexpr size_t kMaxPairs = 100'000;
  constexpr double kMaxPaths = 10'000;
  size_t nodes = 0;
  size_t templates = 0;
  size_t references = 0;
  size_t widest_pack = 0;
  int deepest = 0;
  std::set<const demangle_component*> packs;
  // Each with the number of functions around it.
  for (std::vector<std::pair<const demangle_component*, int>> pending = {{tree, 0}};
       !pending.empty();) {
    const auto [node, outer] = pending.back();
    pending.pop_back();
    if (++nodes > kMaxNodes) return false;
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE) ++templates;
    const bool is_reference = node->type == DEMANGLE_COMPONENT_REFERENCE ||
                              node->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE;
    const bool is_function =
        node->type == DEMANGLE_COMPONENT_TYPED_NAME || node->type == DEMANGLE_COMPONENT_CONVERSION;
    deepest = std::max(deepest, outer);
    const auto children = ChildrenOf(*node);
    for (const demangle_component* child : children) {
      if (child == nullptr) continue;
      if (is_reference && child->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM) ++references;
      pending.emplace_back(child, outer + (is_function ? 1 : 0));
    }
    if (node->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST && children[0] != nullptr &&
        children[0]->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST) {
      packs.insert(children[0]);
    }
  }
  for (const auto* pack : packs) widest_pack = std::max(widest_pack, BareParametersIn(pack));
  return templates * references <= kMaxPairs &&
         std::pow(widest_pack, std::max(deepest - 1, 0)) <= kMaxPaths;
}

// The parser reads a templated conversion operator's arguments twice, so nesting doubles its work.
bool IsCheapToParse(std::string_view symbol) {
  int conversions = 0;
  for (size_t at = symbol.find("cv"); at != std::string_view::npos;
       at = symbol.find("cv", at + 2)) {
    const size_t type = symbol.find_first_not_of("KOPRVr", at + 2);
    if (type != std::string_view::npos && symbol[type] == 'T') ++conversions;
  }
  return conversions <= 8;
}

// Nearly every symbol is too short, or has too few back references, to need its tree examined.
bool IsPlainlyCheap(std::string_view symbol) {
  constexpr size_t kLibibertysOwnLimit = 1024;
  constexpr int kMaxBackReferences = 40;
  constexpr int kMaxFunctions = 3;
  if (symbol.size() > kLibibertysOwnLimit) return false;
  const bool has_empty_pack =
      symbol.find("JE") != std::string_view::npos || symbol.find("IE") != std::string_view::npos;
  // A Z starts each function that the symbol mentions.
  if (has_empty_pack && std::ranges::count(symbol, 'Z') > kMaxFunctions) return false;
  int back_references = 0;
  bool has_pack = false;
  for (size_t at = 0; at < symbol.size(); ++at) {
    const std::string_view next = symbol.substr(at, 4);
    if (next.starts_with('S') && next.find('_') != std::string_view::npos) ++back_references;
    has_pack |= next.starts_with("Dp") || next.starts_with("sp") || next.starts_with("sZ");
  }
  return !has_pack || back_references <= kMaxBackReferences;
}

std::optional<std::string> DemangleCxx(const std::string& symbol) {
  if (!IsCheapToParse(symbol)) return std::nullopt;
  // This call is better than building the tree: it knows both manglings of a dependent name.
  if (IsPlainlyCheap(symbol)) {
    return BoundedOutput().Collect([&](demangle_callbackref append, void* output) {
      return cplus_demangle_v3_callback(symbol.c_str(), kCxxOptions, append, output);
    });
  }
  void* memory = nullptr;
  demangle_component* tree = cplus_demangle_v3_components(symbol.c_str(), kCxxOptions, &memory);
  if (tree == nullptr) return std::nullopt;
  const std::unique_ptr<void, decltype(&std::free)> owner(memory, &std::free);
  if (!IsCheapToPrint(tree)) return std::nullopt;
  return BoundedOutput().Collect([&](demangle_callbackref append, void* output) {
    return cplus_demangle_print_callback(kCxxOptions, tree, append, output);
  });
}

std::optional<std::string> PrintRust(const std::string& symbol) {
  return BoundedOutput(/*is_rust=*/true).Collect([&](demangle_callbackref append, void* output) {
    return rust_demangle_callback(symbol.c_str(), DMGL_NO_OPTS, append, output);
  });
}

// "FG" or "DG" and a number declare that many lifetimes, and libiberty counts through them even
// where it prints nothing. The same letters may be part of a name or a hash. Only there can the G
// be changed without making the symbol invalid, so a trial run tells which they are.
bool DeclaresFewLifetimes(std::string symbol) {
  constexpr int kMaxSuspects = 8;
  int suspects = 0;
  for (size_t at = symbol.find('G'); at != std::string::npos; at = symbol.find('G', at + 1)) {
    const std::string_view number = std::string_view(symbol).substr(at + 1, 2);
    const bool is_small = number.starts_with('_') || (number.ends_with('_') && number[0] <= '9');
    if (is_small || (symbol[at - 1] != 'F' && symbol[at - 1] != 'D')) continue;
    symbol[at] = 'H';
    ++suspects;
  }
  if (suspects == 0) return true;
  return suspects <= kMaxSuspects && !PrintRust(symbol).value_or("...").ends_with("...");
}

std::optional<std::string> DemangleRust(const std::string& symbol) {
  if (symbol.starts_with("_R") && !DeclaresFewLifetimes(symbol)) return std::nullopt;
  return PrintRust(symbol);
}

// The length of the one clone suffix that ends `symbol`, or 0.
size_t LastSuffixLength(std::string_view symbol) {
  for (const std::string_view suffix : {".cold", ".localalias"}) {
    if (symbol.ends_with(suffix)) return suffix.size();
  }
  const std::string_view stem = symbol.substr(0, symbol.find_last_not_of("0123456789") + 1);
  if (stem.size() == symbol.size()) return 0;
  for (const std::string_view suffix : {".cold.", ".constprop.", ".isra.", ".llvm.", ".localalias.",
                                        ".lto_priv.", ".part.", ".specialized.", ".__uniq."}) {
    if (stem.ends_with(suffix)) return suffix.size() + symbol.size() - stem.size();
  }
  return 0;
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  if (symbol.size() <= kMaxSymbol && (symbol.starts_with("_Z") || symbol.starts_with("_R"))) {
    const std::string terminated(symbol);
    // Rust goes first because its older symbols are valid C++ ones too.
    if (auto name = DemangleRust(terminated)) return *std::move(name);
    if (auto name = DemangleCxx(terminated)) return *std::move(name);
  }
  return Abridged(symbol);
}

std::string Abridged(std::string_view name) {
  return std::string(name.substr(0, kMaxName)) + (name.size() > kMaxName ? "..." : "");
}

SymbolParts SplitCloneSuffix(std::string_view symbol) {
  std::string_view function = symbol;
  while (const size_t length = LastSuffixLength(function)) {
    if (length == function.size()) break;
    function.remove_suffix(length);
  }
  return {function, symbol.substr(function.size())};
}

}  // namespace profd
