#include "daemon/resolver.h"

#include <algorithm>

#include "base/text.h"
#include "daemon/targets/recorder.h"

namespace profd {
namespace {

constexpr std::string_view kManagedTag = "Managed";
constexpr std::string_view kNativeTag = "Native";
constexpr uint64_t kPageBytes = 4096;

static_assert(static_cast<int>(JitCode::Tier::kUnoptimized) == v1::Code::UNOPTIMIZED);
static_assert(static_cast<int>(JitCode::Tier::kOptimized) == v1::Code::OPTIMIZED);
static_assert(static_cast<int>(JitCode::Tier::kStub) == v1::Code::STUB);

bool HasEnded(const TargetFacts& facts) {
  return facts.state == TargetFacts::State::kExited ||
         facts.state == TargetFacts::State::kReplacedByExec;
}

bool IsStillMapped(const std::vector<MapsEntry>& maps, const AddressSpace::Piece& piece) {
  const auto entry = std::ranges::upper_bound(maps, piece.range.start, {},
                                              [](const MapsEntry& it) { return it.range.end; });
  return entry != maps.end() && entry->range.Overlaps(piece.range) &&
         entry->path.starts_with('/') == piece.mapping->path.starts_with('/');
}

void SetRange(v1::Code& code, AddressRange range) {
  code.set_start(range.start);
  code.set_end(range.end);
}

std::string ModuleName(const Meaning& meaning) {
  return meaning.piece != nullptr ? ValidUtf8(BaseName(meaning.piece->mapping->path)) : "";
}

}  // namespace

Resolver::Resolver(std::span<const TargetView> targets, ProfileBuilder& builder)
    : builder_(builder) {
  for (const TargetView& target : targets) processes_[target.facts.key].target = &target;
}

std::optional<uint32_t> Resolver::ResolveProcess(ProcessKey key) {
  const auto found = processes_.find(key);
  if (found == processes_.end()) return std::nullopt;
  Process& process = found->second;
  if (process.index) return process.index;

  const TargetView& target = *process.target;
  v1::Process entry;
  entry.set_pid(target.facts.pid);
  entry.set_name(ValidUtf8(target.facts.name));
  entry.set_command_line(ValidUtf8(target.facts.command_line));
  entry.set_ended(HasEnded(target.facts));
  if (target.facts.uses_sdk) entry.set_tag_source(v1::TAG_SOURCE_SDK);
  process.index = builder_.AddProcess(std::move(entry));
  if (target.dir != nullptr) {
    if (auto maps = target.dir->Maps(); maps.ok() && !maps->empty()) {
      process.maps_now = *std::move(maps);
    }
  }
  return process.index;
}

ResolvedFrame Resolver::ResolveFrame(ProcessKey key, VirtualAddress address, MonoTime time) {
  Process& process = processes_.at(key);
  const Meaning meaning = MeaningOf(address, time, process.target->space, *process.target->code);
  v1::Code code = CodeIn(process, meaning);
  ResolvedFrame frame{.vm_tag = meaning.is_managed() ? kManagedTag : kNativeTag,
                      .valid_until = meaning.valid_until};
  if (address == kNoUserStackFrame || address == kDroppedFrame) {
    frame.location = LocatePlaceholder(address, std::move(code));
  } else if (meaning.generated) {
    frame.location = LocateGenerated(address, *meaning.generated, std::move(code));
  } else if (meaning.native) {
    frame.location = LocateNative(address, meaning, std::move(code));
  } else {
    const VirtualAddress page = address / kPageBytes * kPageBytes;
    SetRange(code, meaning.piece != nullptr ? meaning.piece->range
                                            : AddressRange{page, page + kPageBytes});
    frame.location = builder_.InternUnnamedLocation(address, std::move(code), ModuleName(meaning));
    process.unnamed_code |= meaning.is_managed();
  }
  return frame;
}

v1::Code Resolver::CodeIn(const Process& process, const Meaning& meaning) {
  v1::Code code;
  code.set_process(*process.index);
  code.set_dead(HasEnded(process.target->facts));
  if (meaning.piece == nullptr) return code;
  if (meaning.piece->lifetime.until != MonoTime::max() ||
      (process.maps_now && !IsStillMapped(*process.maps_now, *meaning.piece))) {
    code.set_dead(true);
  }
  const Mapping& mapping = *meaning.piece->mapping;
  if (mapping.path.empty()) return code;
  v1::Mapping entry;
  entry.set_process(*process.index);
  entry.set_start(mapping.range.start);
  entry.set_end(mapping.range.end);
  entry.set_file_offset(mapping.file_offset);
  entry.set_path(ValidUtf8(mapping.path));
  if (mapping.module != nullptr) entry.set_build_id(mapping.module->file().build_id());
  code.set_mapping(builder_.InternMapping(std::move(entry)));
  return code;
}

uint32_t Resolver::LocateNative(VirtualAddress address, const Meaning& meaning, v1::Code code) {
  const NativeRegion& region = *meaning.native;
  code.set_kind(v1::Code::NATIVE);
  code.set_name(ValidUtf8(region.name + region.clone_suffix));
  SetRange(code, region.range);

  v1::Location location;
  location.set_address(address);
  const std::vector<SourceFrame> without_source = {{.function = region.name}};
  for (const SourceFrame& source : meaning.frames.empty() ? without_source : meaning.frames) {
    v1::Function function;
    function.set_kind(region.is_stub ? v1::Function::STUB : v1::Function::NATIVE);
    function.set_name(ValidUtf8(source.function));
    function.set_file(builder_.InternFile(ValidUtf8(source.function_file)));
    function.set_line(source.function_line);
    function.set_module(ModuleName(meaning));
    v1::SourceFrame& frame = *location.add_frames();
    frame.set_function(builder_.InternFunction(std::move(function)));
    frame.set_file(builder_.InternFile(ValidUtf8(source.file)));
    frame.set_line(source.line);
    code.set_function(frame.function());
  }
  location.set_code(builder_.InternCode(std::move(code), ToNanos(meaning.piece->lifetime.from)));
  return builder_.InternLocation(std::move(location));
}

uint32_t Resolver::LocateGenerated(VirtualAddress address, const Ownership& owner, v1::Code code) {
  const JitCode& published = *owner.code;
  SetRange(code, published.range);
  v1::Function function;
  if (owner.kind == Ownership::Kind::kReused) {
    code.set_kind(v1::Code::REUSED);
    code.set_dead(true);
    function.set_name(RangeName("Reused", published.range));
    return LocateIn(address, std::move(code), std::move(function), MonoTime());
  }
  code.set_kind(v1::Code::MANAGED);
  code.set_tier(static_cast<v1::Code::Tier>(published.tier));
  code.set_dead(code.dead() || owner.dead);
  code.set_invisible(published.invisible);
  function.set_kind(code.tier() == v1::Code::STUB ? v1::Function::STUB : v1::Function::MANAGED);
  function.set_name(ValidUtf8(published.name));
  function.set_file(builder_.InternFile(ValidUtf8(published.file)));
  function.set_line(published.line);
  return LocateIn(address, std::move(code), std::move(function), owner.loaded.latest);
}

uint32_t Resolver::LocatePlaceholder(VirtualAddress address, v1::Code code) {
  SetRange(code, {address, address + 1});
  v1::Function function;
  function.set_name(address == kDroppedFrame ? "[Dropped Samples]" : "[No User Stack]");
  return LocateIn(address, std::move(code), std::move(function), MonoTime());
}

uint32_t Resolver::LocateIn(VirtualAddress address, v1::Code code, v1::Function function,
                            MonoTime since) {
  code.set_name(function.name());
  code.set_function(builder_.InternFunction(std::move(function)));
  v1::Location location;
  location.set_address(address);
  location.add_frames()->set_function(code.function());
  location.set_code(builder_.InternCode(std::move(code), ToNanos(since)));
  return builder_.InternLocation(std::move(location));
}

}  // namespace profd
