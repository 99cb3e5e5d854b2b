#include "runtimes/dart/image/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

namespace profd::dart {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// A private name ends in its library's key, such as "@1234". An underscore after that can only be
// the one before a local function.
std::string WithoutPrivateKeys(std::string_view name) {
  std::string plain;
  for (size_t key = 0; (key = name.find('@')) != kNone;) {
    plain += name.substr(0, key);
    name.remove_prefix(std::min(name.find_first_not_of(kDigits, key + 1), name.size()));
    if (Consume(name, "_")) plain += '.';
  }
  return plain.append(name);
}

// Library names are in lower case, and class names are not, but for four in dart:core.
size_t StartOfClass(std::string_view name) {
  if (constexpr std::string_view kCore = "dart.core_"; name.starts_with(kCore)) return kCore.size();
  const size_t capital = std::ranges::find_if(name, absl::ascii_isupper) - name.begin();
  if (capital == name.size()) return kNone;
  const size_t library_end = capital == 0 ? kNone : name.find_last_not_of("_$", capital - 1);
  if (library_end == kNone) return 0;
  return name[library_end + 1] == '_' ? library_end + 2 : kNone;
}

size_t EndOfClass(std::string_view name) {
  const size_t key = name.starts_with('_') ? name.find('@') : kNone;
  return name.find('_', key != kNone ? key : name.find_first_not_of('_'));
}

std::string Qualify(std::string_view owner, std::string_view member) {
  const bool is_constructor =
      !owner.empty() && member.starts_with(owner) && member.substr(owner.size()).starts_with('.');
  std::string kind = is_constructor ? "new " : "";
  if (Consume(member, "dyn_")) kind = "dyn:";
  if (Consume(member, "init_")) kind = "init:";
  const bool is_setter = Consume(member, "set_");
  if (!is_setter) Consume(member, "get_");

  std::string name = absl::StrReplaceAll(
      WithoutPrivateKeys(member),
      {{"._<", ".<"}, {"_<anonymous", ".<anonymous"}, {"|get#", "."}, {"|", "."}});
  if (is_constructor && name.ends_with('.')) name.pop_back();
  if (is_setter) name.insert(std::min(name.find('.'), name.size()), "=");
  if (owner.empty() || is_constructor) return kind + name;
  // Applying a mixin makes a class such as "_Map&Base&Mixin", whose code is the last one's.
  return kind + WithoutPrivateKeys(owner.substr(owner.rfind('&') + 1)) + "." + name;
}

CodeName Stub(std::string_view name) {
  return {.function = "stub " + std::string(name), .is_stub = true};
}

std::string LibraryUri(std::string_view name) {
  const bool is_built_in = Consume(name, "dart.");
  return (is_built_in ? "dart:" : "") + std::string(name);
}

}  // namespace

CodeName ReadJitName(std::string_view published) {
  constexpr std::string_view kOfClass = "' Class: ";
  if (const size_t at = published.rfind(kOfClass); at != kNone) {
    return {.function = "new " + WithoutPrivateKeys(published.substr(at + kOfClass.size())),
            .is_stub = true};
  }
  CodeName name{.is_optimized = Consume(published, "*")};
  if (published.find('_') == kNone || published.starts_with("TypeTestingStub_")) {
    return Stub(published);
  }
  const size_t top_level = published.find("::_");
  const size_t start = top_level != kNone ? top_level : StartOfClass(published);
  const std::string_view rest = published.substr(start != kNone ? start : 0);
  const size_t end = top_level != kNone ? 2 : EndOfClass(rest);
  if (start == kNone || end == kNone) {
    name.function = WithoutPrivateKeys(published);
    return name;
  }
  if (start > 0) name.library = LibraryUri(published.substr(0, start - 1));
  name.function = Qualify(top_level != kNone ? "" : rest.substr(0, end), rest.substr(end + 1));
  return name;
}

CodeName ReadSnapshotName(std::string_view symbol) {
  if (Consume(symbol, "stub ")) {
    // An isolate group has its own copies of most stubs.
    if (Consume(symbol, "_iso_stub_") && symbol.ends_with("Stub")) symbol.remove_suffix(4);
    return Stub(symbol);
  }
  const bool is_stub = symbol.starts_with("assert type is ");
  return {.function = std::string(symbol), .is_optimized = !is_stub, .is_stub = is_stub};
}

std::string PathOfUri(std::string_view uri) {
  if (!uri.starts_with("file:/")) return std::string(uri);
  uri.remove_prefix(std::min(uri.find_first_not_of('/', 5), uri.size()) - 1);
  std::string path;
  for (; !uri.empty(); uri.remove_prefix(1)) {
    if (uri.size() > 2 && uri[0] == '%' && absl::ascii_isxdigit(uri[1]) &&
        absl::ascii_isxdigit(uri[2])) {
      path += absl::HexStringToBytes({uri.data() + 1, 2});
      uri.remove_prefix(2);
    } else {
      path += uri[0];
    }
  }
  return path;
}

Entry EntryOf(std::string_view vm_function) {
  if (vm_function.starts_with("DRT_") || vm_function.starts_with("DLRT_")) {
    return {.name = vm_function};
  }
  for (const std::string_view prefix :
       {"dart::BootstrapNatives::DN_", "dart::bin::Builtin_", "native "}) {
    if (Consume(vm_function, prefix)) return {.is_native = true, .name = vm_function};
  }
  return {};
}

}  // namespace profd::dart
