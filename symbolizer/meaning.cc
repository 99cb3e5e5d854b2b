#include "symbolizer/meaning.h"

#include <algorithm>

#include "base/text.h"

namespace profd {
namespace {

using Kind = NamedRegion::Kind;

// A code map never retires a name, and gives an address's first owner its earlier samples too. So a
// name holds inside a file's code only if it was published while that file was there.
bool Applies(const Ownership& owner, const AddressSpace::Piece* piece) {
  if (owner.kind == Ownership::Kind::kNone) return false;
  if (piece == nullptr || piece->mapping->holds_generated_code()) return true;
  if (piece->mapping->is_heap_hook) return false;
  return owner.loaded.latest >= piece->lifetime.from &&
         owner.loaded.earliest < piece->lifetime.until;
}

// Code from the SDK comes with its parts already told apart.
ManagedName NameOf(const JitCode& code, const Runtime* runtime) {
  const bool is_raw = code.tier == JitCode::Tier::kUnknown && code.file.empty() && !code.invisible;
  if (runtime != nullptr && is_raw) return runtime->ReadName(code.name);
  return {code.name, code.file, code.line, code.tier, code.invisible};
}

void NamePublished(VirtualAddress address, const Ownership& owner, const Runtime* runtime,
                   Meaning& meaning) {
  const JitCode& code = *owner.code;
  if (owner.kind == Ownership::Kind::kReused) {
    meaning.region = {.kind = Kind::kReused, .range = code.range, .dead = true};
    meaning.frames.emplace_back();
    return;
  }
  ManagedName name = NameOf(code, runtime);
  meaning.region = {.kind = Kind::kManaged,
                    .range = code.range,
                    .name = name.function,
                    .tier = name.tier,
                    .invisible = name.invisible,
                    .dead = owner.dead,
                    .since = owner.loaded.latest};
  SourceFrame& frame = meaning.frames.emplace_back();
  frame.function = std::move(name.function);
  frame.function_file = std::move(name.file);
  frame.function_line = name.line;
  if (code.details == nullptr) return;
  if (const JitDetails::Line* line = code.details->LineAt(address - code.range.start)) {
    const std::string& file = code.details->files[line->file];
    frame.file = file.empty() ? frame.function_file : file;
    frame.line = line->line;
  }
}

// A file may hold managed code too: a snapshot, or a runtime's built-in stubs.
void ApplyRuntime(const Runtime& runtime, const ObjectFile& file, Meaning& meaning) {
  NamedRegion& region = *meaning.region;
  std::optional<ManagedName> managed = runtime.ReadSymbol(file, region.name);
  if (!managed) {
    region.invisible = runtime.IsTrampoline(meaning.frames.back().function);
    return;
  }
  region.kind = Kind::kManaged;
  region.name = std::move(managed->function);
  region.tier = managed->tier;
  region.invisible = managed->invisible;
  for (SourceFrame& frame : meaning.frames) {
    if (auto name = runtime.ReadSymbol(file, frame.function)) frame.function = name->function;
  }
}

void NameNative(AddressRange range, const std::string& name, Meaning& meaning) {
  meaning.region = {
      .range = range, .name = name, .is_from_file = true, .since = meaning.piece->lifetime.from};
  meaning.frames = {{.function = name}};
}

// For code of which only the file is known.
void NameAfterFile(AddressRange range, Meaning& meaning) {
  const std::string& path = meaning.piece->mapping->path;
  const std::string name = "[" + std::string(path.empty() ? "Unknown File" : BaseName(path)) + "]";
  NameNative(range, path.starts_with('[') ? path : name, meaning);
}

void NameFromFile(VirtualAddress address, const Runtime* runtime, NameDepth depth,
                  Meaning& meaning) {
  const Mapping& mapping = *meaning.piece->mapping;
  Module::Names names = mapping.module->NamesAt({address - mapping.address_bias}, depth);
  if (!names.region) return NameAfterFile({address, address + 1}, meaning);
  const NativeRegion& native = *names.region;
  meaning.region = {
      .range = {native.range.start + mapping.address_bias, native.range.end + mapping.address_bias},
      .name = native.name + native.clone_suffix,
      .tier = native.is_stub ? JitCode::Tier::kStub : JitCode::Tier::kUnknown,
      .is_from_file = true,
      .since = meaning.piece->lifetime.from};
  meaning.is_uniform = !names.has_debug_info;
  meaning.frames = std::move(names.frames);
  if (meaning.frames.empty()) meaning.frames.push_back({.function = native.name});
  if (runtime != nullptr) ApplyRuntime(*runtime, mapping.module->file(), meaning);
}

}  // namespace

Meaning MeaningOf(VirtualAddress address, MonoTime time, const AddressSpace& space,
                  const CodeTimeline& code, const Runtime* runtime, NameDepth depth) {
  Meaning meaning{.piece = space.PieceAt(address, time)};
  const Ownership owner = code.OwnerAt(address, time);
  meaning.valid_until =
      std::min(owner.valid_until, meaning.piece != nullptr ? meaning.piece->lifetime.until : time);
  if (meaning.piece != nullptr) {
    const AddressSpace::Doubt doubt = space.DoubtOf(*meaning.piece, time);
    meaning.is_in_doubt = doubt.exists;
    meaning.valid_until = std::min(meaning.valid_until, doubt.valid_until);
  }
  if (Applies(owner, meaning.piece)) {
    NamePublished(address, owner, runtime, meaning);
    return meaning;
  }
  if (meaning.piece == nullptr || meaning.piece->mapping->holds_generated_code()) return meaning;
  if (meaning.is_in_doubt) {
    meaning.region = {
        .kind = Kind::kReused, .range = meaning.piece->range, .is_from_file = true, .dead = true};
    meaning.frames.emplace_back();
  } else if (meaning.piece->mapping->is_heap_hook) {
    NameNative(meaning.piece->range, "[profd heap hook]", meaning);
  } else if (meaning.piece->mapping->unreadable) {
    NameAfterFile(meaning.piece->range, meaning);
  } else {
    NameFromFile(address, runtime, depth, meaning);
    meaning.is_uniform &= code.empty();
  }
  return meaning;
}

}  // namespace profd
