#include "engine/query/naming/resolver.h"

#include <algorithm>

#include "base/text.h"
#include "collector/proc/process_memory.h"

namespace profd {
namespace {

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

// Empty if it needs no correction.
std::optional<AddressSpace> Corrected(const TargetView& target, std::span<const MapsEntry> maps,
                                      const Memory& memory) {
  const std::vector<AddressRange> stale =
      FindStalePieces(target.space, maps, ProcessMemory(target.facts.pid, memory));
  if (stale.empty()) return std::nullopt;
  AddressSpace space = target.space;
  for (const AddressRange range : stale) space.NoteStale(range.start);
  return space;
}

void SetRange(v1::Code& code, AddressRange range) {
  code.set_start(range.start);
  code.set_end(range.end);
}

std::string ModuleName(const ResolvedAddress& resolved) {
  return resolved.piece != nullptr ? ValidUtf8(BaseName(resolved.piece->mapping->path)) : "";
}

// A marker has a region of one byte to itself.
ResolvedAddress OfMarker(StoredFrame frame) {
  using Marker = StoredFrame::Marker;
  const char* name = frame == Marker::kDropped     ? "[Dropped Samples]"
                     : frame == Marker::kUnsampled ? "[Unsampled]"
                                                   : "[No User Stack]";
  return {.region = NamedRegion{.range = {frame.bits(), frame.bits() + 1}, .name = name},
          .frames = {{.function = name}},
          .valid_until = MonoTime::max()};
}

ResolvedAddress OfManaged(StoredFrame frame, const ManagedFrames& names, NameDepth depth) {
  ManagedCode code = names.Describe(frame);
  if (depth == NameDepth::kSymbols) code.frames.erase(code.frames.begin(), code.frames.end() - 1);
  return {.region = NamedRegion{.kind = NamedRegion::Kind::kManaged,
                                .range = code.range,
                                .name = code.frames.back().function,
                                .tier = code.tier,
                                .invisible = code.invisible,
                                // It tells apart the regions that have the same range and name.
                                .since = FromNanos(frame.id())},
          .frames = std::move(code.frames),
          .valid_until = MonoTime::max()};
}

// For a frame that is marked as an interpreter's plumbing.
void Fold(ResolvedAddress& resolved) {
  if (!resolved.region || resolved.piece == nullptr) return;
  const Mapping& mapping = *resolved.piece->mapping;
  const RuntimeImage* image = mapping.module ? ImageOf<RuntimeImage>(*mapping.module) : nullptr;
  const FileAddress function{resolved.region->range.start - mapping.address_bias};
  resolved.region->invisible = image != nullptr && !image->IsShown(function, resolved.region->name);
}

v1::Code::Kind CodeKindOf(const ResolvedAddress& resolved) {
  if (resolved.region->kind == NamedRegion::Kind::kReused) return v1::Code::REUSED;
  if (resolved.is_managed()) return v1::Code::MANAGED;
  return resolved.region->is_from_file ? v1::Code::NATIVE : v1::Code::COLLECTED;
}

v1::Function::Kind FunctionKindOf(v1::Code::Kind code, JitCode::Tier tier) {
  if (tier == JitCode::Tier::kStub) return v1::Function::STUB;
  if (code == v1::Code::MANAGED) return v1::Function::MANAGED;
  return code == v1::Code::NATIVE ? v1::Function::NATIVE : v1::Function::UNKNOWN;
}

}  // namespace

Resolver::Resolver(const Capture& capture, const Memory& memory, const v1::Shape& shape,
                   ProfileBuilder& builder)
    : kernel_frames_(*capture.kernel_frames),
      memory_(memory),
      brief_(shape.detail() != v1::Shape::FULL),
      keeps_managed_lines_(shape.detail() == v1::Shape::BRIEF),
      depth_(shape.no_inline() ? NameDepth::kSymbols : NameDepth::kSource),
      builder_(builder) {
  for (const TargetView& target : capture.targets) processes_[target.facts.key].target = &target;
}

std::optional<uint32_t> Resolver::ResolveProcess(ProcessKey key) {
  const auto found = processes_.find(key);
  if (found == processes_.end()) return std::nullopt;
  ProcessState& process = found->second;
  if (process.index) return process.index;

  const TargetView& target = *process.target;
  v1::Process entry;
  entry.set_pid(target.facts.pid);
  entry.set_name(ValidUtf8(target.facts.name));
  entry.set_command_line(ValidUtf8(target.facts.command_line));
  entry.set_ended(HasEnded(target.facts));
  entry.mutable_ancestors()->Add(target.facts.ancestors.begin(), target.facts.ancestors.end());
  entry.set_unsampled_ns(std::max(target.facts.cpu_gap, Duration()).count());
  entry.set_excess_ns(std::max(-target.facts.cpu_gap, Duration()).count());
  entry.set_started_ns(ToNanos(target.started));
  entry.set_tag_source(target.facts.tag_source);
  if (target.runtime.kind != nullptr) entry.set_runtime(std::string(target.runtime.kind->name()));
  entry.set_names(ValidUtf8(target.runtime.Names()));
  process.index = builder_.AddProcess(std::move(entry));
  if (target.process != nullptr) {
    const IoDeadline::Scope scope(deadlines_.With(target.facts));
    if (auto maps = target.process->Maps(); maps.ok() && !maps->empty()) {
      process.corrected_space = Corrected(target, *maps, memory_);
      process.maps_now = *std::move(maps);
    }
  }
  return process.index;
}

ResolvedFrame Resolver::ResolveFrame(ProcessKey key, StoredFrame stored, MonoTime time) {
  ProcessState& process = processes_.at(key);
  if (stored.is_in_kernel()) return {LocateInKernel(process, stored), "Kernel"};
  if (const std::optional<ResolvedFrame> known = Recall(process, stored, time)) return *known;
  const TargetView& target = *process.target;
  const IoDeadline::Scope scope(deadlines_.With(target.facts));
  const AddressSpace& space = process.corrected_space ? *process.corrected_space : target.space;
  const bool is_managed = stored.kind() == StoredFrame::Kind::kManaged;
  ResolvedAddress resolved = is_managed ? OfManaged(stored, *target.runtime.frames, depth_)
                             : stored.kind() == StoredFrame::Kind::kMarker
                                 ? OfMarker(stored)
                                 : ResolveAddress(stored.address(), time, space, *target.code,
                                                  target.runtime.kind, depth_);
  if (stored.is_plumbing()) Fold(resolved);
  const VirtualAddress address = is_managed ? resolved.region->range.start : stored.address();
  v1::Code code = CodeIn(process, resolved.piece);
  ResolvedFrame frame{.location = resolved.region
                                      ? LocateNamed(address, resolved, std::move(code))
                                      : LocateUnnamed(address, resolved, std::move(code)),
                      .vm_tag = resolved.is_managed() ? tag::kManaged : tag::kNative,
                      .valid_until = resolved.valid_until};
  if (resolved.is_in_doubt) frame.location = builder_.WithoutCallers(frame.location);
  if (resolved.is_managed() && (!resolved.region || resolved.region->name.empty())) {
    inference_.NoteUnnamedCode(frame.location);
    process.unnamed_code |= !resolved.region;
  }
  if (resolved.is_uniform) {
    const AddressRange range = Intersection(resolved.region->range, resolved.piece->range);
    const uint64_t mark = stored.bits() - address;
    process.uniform[range.end + mark] = {range.start + mark, frame};
  }
  return frame;
}

// Times only go forward, so an answer that has not run out still holds.
std::optional<ResolvedFrame> Resolver::Recall(const ProcessState& process, StoredFrame stored,
                                              MonoTime time) {
  const auto region = process.uniform.upper_bound(stored.bits());
  if (region == process.uniform.end() || stored.bits() < region->second.start ||
      time >= region->second.frame.valid_until) {
    return std::nullopt;
  }
  ResolvedFrame frame = region->second.frame;
  if (brief_) return frame;
  v1::Location location = builder_.profile().locations(frame.location);
  location.set_address(stored.address());
  frame.location = builder_.InternLocation(std::move(location));
  return frame;
}

Inference Resolver::Infer(const SampleContext& context, uint32_t stack) {
  const TargetView& target = *processes_.at(context.process).target;
  if (target.runtime.kind == nullptr) return {};
  return inference_.Infer(*target.runtime.kind, context, context.tid == target.facts.pid, stack);
}

v1::Code Resolver::CodeIn(const ProcessState& process, const AddressSpace::Piece* piece) {
  v1::Code code;
  code.set_process(*process.index);
  code.set_dead(HasEnded(process.target->facts));
  if (piece == nullptr) return code;
  if (piece->lifetime.until != MonoTime::max() ||
      (process.maps_now && !IsStillMapped(*process.maps_now, *piece))) {
    code.set_dead(true);
  }
  if (!piece->mapping->path.empty()) code.set_mapping(MappingOf(process, *piece->mapping));
  return code;
}

uint32_t Resolver::MappingOf(const ProcessState& process, const Mapping& mapping) {
  const auto [known, is_new] = mappings_.try_emplace({*process.index, &mapping});
  if (!is_new) return known->second;
  v1::Mapping entry;
  entry.set_process(*process.index);
  entry.set_start(mapping.range.start);
  entry.set_end(mapping.range.end);
  entry.set_file_offset(mapping.file_offset);
  entry.set_path(ValidUtf8(mapping.path));
  if (mapping.module != nullptr) {
    const ObjectFile& file = mapping.module->file();
    entry.set_build_id(file.build_id());
    const timespec modified{file.stamp().modified_seconds, file.stamp().modified_nanos};
    if (mapping.inode != 0) entry.set_modified_unix_ns(ToDuration(modified).count());
  }
  return known->second = builder_.InternMapping(std::move(entry));
}

uint32_t Resolver::LocateNamed(VirtualAddress address, const ResolvedAddress& resolved,
                               v1::Code code) {
  const NamedRegion& region = *resolved.region;
  const bool is_reused = region.kind == NamedRegion::Kind::kReused;
  SetRange(code, region.range);
  code.set_kind(CodeKindOf(resolved));
  code.set_name(is_reused ? RangeName("Reused", region.range) : ValidUtf8(region.name));
  if (resolved.is_managed()) code.set_tier(static_cast<v1::Code::Tier>(region.tier));
  code.set_dead(code.dead() || region.dead);
  code.set_invisible(region.invisible);

  v1::Location location;
  location.set_address(brief_ ? region.range.start : address);
  for (const SourceFrame& source : resolved.frames) {
    v1::Function function;
    function.set_kind(FunctionKindOf(code.kind(), region.tier));
    function.set_name(is_reused ? code.name() : ValidUtf8(source.function));
    function.set_file(builder_.InternFile(ValidUtf8(source.function_file)));
    function.set_line(source.function_line);
    if (region.is_from_file && !resolved.is_managed()) function.set_module(ModuleName(resolved));
    v1::SourceFrame& frame = *location.add_frames();
    frame.set_function(builder_.InternFunction(std::move(function)));
    code.set_function(frame.function());
    if (brief_ && !(keeps_managed_lines_ && resolved.is_managed())) continue;
    frame.set_file(builder_.InternFile(ValidUtf8(source.file)));
    frame.set_line(source.line);
  }
  location.set_code(builder_.InternCode(std::move(code), ToNanos(region.since)));
  return builder_.InternLocation(std::move(location));
}

// Its addresses would undo the randomization that protects the kernel, so only the name is kept.
uint32_t Resolver::LocateInKernel(const ProcessState& process, StoredFrame frame) {
  std::string name;
  if (frame.kind() == StoredFrame::Kind::kKernelName) {
    name = KernelSymbols::PlainName(kernel_frames_.NameOf(frame));
  } else {
    if (!kernel_symbols_) kernel_symbols_.emplace();
    name = kernel_symbols_->FunctionAt(frame.bits());
  }
  v1::Function function;
  function.set_kind(v1::Function::NATIVE);
  function.set_name(name.empty() ? "[Unnamed Kernel Code]" : ValidUtf8(name));
  function.set_module("[kernel]");
  v1::Code code = CodeIn(process, nullptr);
  code.set_kind(v1::Code::NATIVE);
  code.set_name(function.name());
  code.set_function(builder_.InternFunction(std::move(function)));
  v1::Location location;
  location.add_frames()->set_function(code.function());
  location.set_code(builder_.InternCode(std::move(code), /*lifetime=*/0));
  return builder_.InternLocation(std::move(location));
}

uint32_t Resolver::LocateUnnamed(VirtualAddress address, const ResolvedAddress& resolved,
                                 v1::Code code) {
  const VirtualAddress page = address / kPageBytes * kPageBytes;
  SetRange(code, resolved.piece != nullptr ? resolved.piece->range
                                           : AddressRange{page, page + kPageBytes});
  return builder_.InternUnnamedLocation(address, std::move(code), ModuleName(resolved));
}

}  // namespace profd
