#include "runtimes/dart/image/vm.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "runtimes/dart/image/recovered_symbols.h"
#include "runtimes/dart/image/snapshot.h"
#include "symbolizer/elf/debug_files/linked_file.h"

namespace profd::dart {
namespace {

// Both are many times the real size. What is read is kept for as long as the file is in use.
constexpr uint64_t kLargestSymFile = 16 << 20;
constexpr uint64_t kLargestExports = 1 << 20;
constexpr uint64_t kLargestCode = 1 << 20;

std::vector<uint8_t> CodeOf(const ObjectFile& file, const SymbolList& symbols,
                            std::string_view name) {
  const std::optional<SymbolList::Symbol> symbol = symbols.Named(name);
  if (!symbol) return {};
  return file.BytesAt({symbol->range.start}, std::min(symbol->range.size(), kLargestCode));
}

absl::Status Unfamiliar(std::string_view what) {
  return absl::UnimplementedError("this version of Dart is unknown to profd, which cannot find " +
                                  std::string(what));
}

// The file cuts each name at its first parenthesis, even that of "(anonymous namespace)".
std::string WholeName(const SymbolList::Symbol& symbol) {
  if (!symbol.name.empty() && !symbol.name.ends_with("::")) return std::string(symbol.name);
  return absl::StrCat(ToAbsl(symbol.name), "{unnamed at 0x", absl::Hex(symbol.range.start), "}");
}

}  // namespace

const Vm::Symbols& Vm::symbols() const {
  std::call_once(loaded_, [this] {
    symbols_.exported = SymbolList::FromTable(*file_, SHT_DYNSYM, kLargestExports);
    absl::StatusOr<SymbolList> listed = ReadSymFile(symbols_.exported);
    const absl::Status state = listed.status();
    symbols_.is_complete = state.ok();
    symbols_.internal = listed.ok() ? *std::move(listed) : RecoverSymbols(*file_);
    // Only the JIT's VM is shipped with one.
    if (!state.ok() && (!absl::IsNotFound(state) || BaseName(file_->path()) == "dartvm")) {
      symbols_.problem = absl::StrCat("most functions of the Dart VM have no name: ", file_->path(),
                                      ".sym cannot be used, because ",
                                      absl::IsNotFound(state) ? "it is missing" : state.message(),
                                      ". Copy it from the same Dart SDK");
    }
  });
  return symbols_;
}

absl::StatusOr<SymbolList> Vm::ReadSymFile(const SymbolList& exported) const {
  const std::shared_ptr<const ScopedFd> root = file_->root();
  if (root == nullptr) return absl::NotFoundError("its directory is out of reach");
  ASSIGN_OR_RETURN(const TargetFile source,
                   OpenLinkedFile(*file_, root->get(), file_->path() + ".sym"));
  const uint64_t size = FileStamp::Of(source).size;
  if (size > kLargestSymFile) return absl::OutOfRangeError("it is too large");
  std::vector<uint8_t> bytes(size);
  bytes.resize(source.Read(0, bytes));
  ASSIGN_OR_RETURN(SymbolList listed, SymbolList::ParseSymFile(bytes));
  // It has no build id. The exported functions, spread all over the code, stand in for one.
  for (const SymbolList::Symbol& symbol : exported.Within({0, UINT64_MAX})) {
    if (!symbol.name.starts_with("Dart_")) continue;
    const std::optional<SymbolList::Symbol> same = listed.StartingAt(symbol.range.start);
    if (!same || same->range != symbol.range) {
      return absl::FailedPreconditionError("it is from another build");
    }
  }
  return listed;
}

void Vm::Name(FileAddress address, std::optional<NativeRegion>& region) const {
  if (region && (region->has_symbol || region->is_stub)) return;
  const SymbolList& internal = symbols().internal;
  if (const std::optional<SymbolList::Symbol> symbol = internal.Covering(address.value)) {
    region = {.range = symbol->range, .name = WholeName(*symbol)};
  }
  if (!region || symbols().is_complete) return;
  // Several names in one function come from inlining or folding, and none of them is its own.
  const std::vector<SymbolList::Symbol> inside = internal.Within(region->range);
  const auto agrees = [&](const SymbolList::Symbol& it) { return it.name == inside.front().name; };
  if (inside.empty() || !std::ranges::all_of(inside, agrees)) return;
  region->name = inside.front().name;
  region->has_symbol = true;
}

std::string_view Vm::FunctionStartingAt(FileAddress address) const {
  const std::optional<SymbolList::Symbol> symbol = symbols().internal.StartingAt(address.value);
  return symbol ? symbol->name : std::string_view();
}

absl::StatusOr<VmTagCode> Vm::DiscoverVmTag(const ObjectFile* snapshot) const {
  const auto constant = [&](const std::string& name) {
    return ReadConstant(
        CodeOf(*file_, symbols().internal, "dart::compiler::target::Thread::" + name));
  };
  const std::optional<uint32_t> offset = constant("vm_tag_offset");
  const std::optional<uint32_t> dart_id = constant("vm_tag_dart_id");
  if (offset && dart_id) return VmTagCode{*offset, *dart_id};
  if (snapshot == nullptr && symbols().is_complete) return Unfamiliar("its VM tag");
  if (snapshot == nullptr) return absl::UnavailableError("its VM has no symbols");
  const std::optional<VmTagCode> tag = ReadVmTag(CodeOf(
      *snapshot, SymbolList::FromTable(*snapshot, SHT_DYNSYM, kLargestExports), kVmInstructions));
  if (!tag) return Unfamiliar("its VM tag");
  return *tag;
}

absl::StatusOr<ThreadLayout> Vm::DiscoverLayout(const ObjectFile* snapshot) const {
  const auto code = [&](std::string_view name) { return CodeOf(*file_, symbols().exported, name); };
  ASSIGN_OR_RETURN(const VmTagCode vm_tag, DiscoverVmTag(snapshot));
  const std::optional<int32_t> current = ReadThreadSlot(code(kCurrentIsolate));
  if (!current) return Unfamiliar("its current thread");
  const std::optional<uint32_t> user_tag = ReadUserTagOffset(code("Dart_GetCurrentUserTag"));
  if (!user_tag) return Unfamiliar("its user tag");
  const std::optional<uint32_t> latin1 = ReadLatin1ClassId(code("Dart_IsStringLatin1"));
  if (!latin1) return Unfamiliar("the class of its strings");
  return ThreadLayout{*current, vm_tag, *user_tag, *latin1};
}

}  // namespace profd::dart
