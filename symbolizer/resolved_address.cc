#include "symbolizer/resolved_address.h"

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
ManagedName NameOf(const JitCode& code, const FrameNamer* namer) {
  const bool is_raw = code.tier == JitCode::Tier::kUnknown && code.file.empty() && !code.invisible;
  if (namer != nullptr && is_raw) return namer->ReadName(code.name);
  return {code.name, code.file, code.line, code.tier, code.invisible};
}

void NamePublished(VirtualAddress address, const Ownership& owner, const FrameNamer* namer,
                   ResolvedAddress& resolved) {
  const JitCode& code = *owner.code;
  if (owner.kind == Ownership::Kind::kReused) {
    resolved.region = {.kind = Kind::kReused, .range = code.range, .dead = true};
    resolved.frames.emplace_back();
    return;
  }
  ManagedName name = NameOf(code, namer);
  resolved.region = {.kind = Kind::kManaged,
                     .range = code.range,
                     .name = name.function,
                     .tier = name.tier,
                     .invisible = name.invisible,
                     .dead = owner.dead,
                     .since = owner.loaded.latest};
  SourceFrame& frame = resolved.frames.emplace_back();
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
void ApplyNamer(const FrameNamer& namer, const ObjectFile& file, ResolvedAddress& resolved) {
  NamedRegion& region = *resolved.region;
  std::optional<ManagedName> managed = namer.ReadSymbol(file, region.name);
  if (!managed) {
    region.invisible = namer.IsTrampoline(resolved.frames.back().function);
    return;
  }
  region.kind = Kind::kManaged;
  region.name = std::move(managed->function);
  region.tier = managed->tier;
  region.invisible = managed->invisible;
  for (SourceFrame& frame : resolved.frames) {
    if (auto name = namer.ReadSymbol(file, frame.function)) frame.function = name->function;
  }
}

void NameNative(AddressRange range, const std::string& name, ResolvedAddress& resolved) {
  resolved.region = {
      .range = range, .name = name, .is_from_file = true, .since = resolved.piece->lifetime.from};
  resolved.frames = {{.function = name}};
}

// For code of which only the file is known.
void NameAfterFile(AddressRange range, ResolvedAddress& resolved) {
  const std::string& path = resolved.piece->mapping->path;
  const std::string name = "[" + std::string(path.empty() ? "Unknown File" : BaseName(path)) + "]";
  NameNative(range, path.starts_with('[') ? path : name, resolved);
}

void NameFromFile(VirtualAddress address, const FrameNamer* namer, NameDepth depth,
                  ResolvedAddress& resolved) {
  const Mapping& mapping = *resolved.piece->mapping;
  FileNames names = mapping.module->NamesAt({address - mapping.address_bias}, depth);
  if (!names.region) return NameAfterFile({address, address + 1}, resolved);
  const NativeRegion& native = *names.region;
  resolved.region = {
      .range = {native.range.start + mapping.address_bias, native.range.end + mapping.address_bias},
      .name = native.name + native.clone_suffix,
      .tier = native.is_stub ? JitCode::Tier::kStub : JitCode::Tier::kUnknown,
      .is_from_file = true,
      .since = resolved.piece->lifetime.from};
  resolved.is_uniform = !names.has_debug_info;
  resolved.frames = std::move(names.frames);
  if (resolved.frames.empty()) resolved.frames.push_back({.function = native.name});
  if (namer != nullptr) ApplyNamer(*namer, mapping.module->file(), resolved);
}

}  // namespace

ResolvedAddress ResolveAddress(VirtualAddress address, MonoTime time, const AddressSpace& space,
                               const CodeTimeline& code, const FrameNamer* namer, NameDepth depth) {
  ResolvedAddress resolved{.piece = space.PieceAt(address, time)};
  const Ownership owner = code.OwnerAt(address, time);
  resolved.valid_until = std::min(
      owner.valid_until, resolved.piece != nullptr ? resolved.piece->lifetime.until : time);
  if (resolved.piece != nullptr) {
    const AddressSpace::Doubt doubt = space.DoubtOf(*resolved.piece, time);
    resolved.is_in_doubt = doubt.exists;
    resolved.valid_until = std::min(resolved.valid_until, doubt.valid_until);
  }
  if (Applies(owner, resolved.piece)) {
    NamePublished(address, owner, namer, resolved);
    return resolved;
  }
  if (resolved.piece == nullptr || resolved.piece->mapping->holds_generated_code()) return resolved;
  if (resolved.is_in_doubt) {
    resolved.region = {
        .kind = Kind::kReused, .range = resolved.piece->range, .is_from_file = true, .dead = true};
    resolved.frames.emplace_back();
  } else if (resolved.piece->mapping->is_heap_hook) {
    NameNative(resolved.piece->range, "[profd heap hook]", resolved);
  } else if (resolved.piece->mapping->unreadable) {
    NameAfterFile(resolved.piece->range, resolved);
  } else {
    NameFromFile(address, namer, depth, resolved);
    resolved.is_uniform &= code.empty();
  }
  return resolved;
}

}  // namespace profd
