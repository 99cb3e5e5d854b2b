#include "runtimes/jvm/walk/site_cache.h"

#include <ranges>

#include "arch/frame_scan.h"
#include "base/io/io_deadline.h"

namespace profd::jvm {
namespace {

using Kind = CodeBlob::Kind;
using Role = Site::Role;

// Past either, all are forgotten, and read again as they are needed. Each is about 4 MB.
constexpr size_t kMaxSites = 56'000;
constexpr size_t kMaxBlobs = 14'000;

constexpr uint64_t kLongestPrologue = 256;
constexpr uint64_t kLargestAdapter = 16384;

JitCode::Tier TierOf(const CodeBlob& blob) {
  constexpr int kFullyOptimized = 4;
  if (blob.kind == Kind::kNativeWrapper) return JitCode::Tier::kUnknown;
  return blob.level == kFullyOptimized ? JitCode::Tier::kOptimized : JitCode::Tier::kUnoptimized;
}

Role RoleOfOtherSite(const MemoryReader& memory, VirtualAddress pc, FrameSite where) {
  return where == FrameSite::kAfterCall && FollowsCall(memory, pc) ? Role::kAfterOtherCall
                                                                   : Role::kNone;
}

FrameShape ShapeInMethod(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc) {
  // The entry itself is overwritten when the method is retired, so it is not read.
  if (blob.frame_bytes == 0 || pc <= blob.verified_entry) return FrameShape::Frameless();
  if (pc < blob.frame_complete) {
    const uint64_t size = blob.frame_complete - pc;
    if (size > kLongestPrologue) return {};
    const std::vector<uint8_t> rest = PeekBytes(memory, pc, size);
    return rest.size() == size ? ShapeInPrologue(rest, blob.frame_bytes) : FrameShape();
  }
  const AddressRange near = Intersection(blob.code, {pc - kBytesBefore, pc + kBytesAfter});
  const std::vector<uint8_t> code = PeekBytes(memory, near.start, near.size());
  if (code.size() != near.size()) return {};
  return ShapeInBody(code, pc - near.start, blob.frame_bytes);
}

FrameShape ShapeInOtherStub(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc,
                            FrameSite where) {
  if (where == FrameSite::kAfterCall && blob.frame_bytes > kStackWord) {
    return FrameShape::Sized(blob.frame_bytes, true);
  }
  const Rule rule = ScanForRule(memory, pc, where);
  if (rule.kind == Rule::Kind::kFramePointer) return {.kind = FrameShape::Kind::kLinked};
  const int saved = rule.saved[kSavedFramePointer];
  const bool is_sized =
      rule.kind == Rule::Kind::kScanned || rule.kind == Rule::Kind::kScannedIfPlausible;
  if (!is_sized || rule.offset > INT32_MAX / 2) return {};
  if (saved != 0 && saved != kFramePointerStep.saved[kSavedFramePointer]) return {};
  return FrameShape::Sized(rule.offset, saved != 0);
}

}  // namespace

std::optional<Site> SiteCache::Find(const LateMemory& program, VirtualAddress pc, FrameSite where) {
  const auto use = [&](const KnownSite& known) {
    known.blob->last_ran = std::max(known.blob->last_ran, program.sample_time);
    Site site = known.site;
    site.is_in_doubt = reuse_.Doubts(std::max(known.blob->first_read, site.methods_read), program);
    return site;
  };
  const auto known = sites_.find({pc, where});
  if (known != sites_.end() && IsStillThere(program, *known->second.blob)) [[likely]] {
    return use(known->second);
  }

  if (sites_.size() >= kMaxSites || blobs_.size() >= kMaxBlobs) {
    sites_.clear();
    live_.clear();
    blobs_.clear();
  }
  const StallWatch watch;
  KnownBlob* blob = BlobAt(program, where == FrameSite::kAfterCall ? pc - 1 : pc);
  if (blob == nullptr) return std::nullopt;
  const std::optional<Site> site = blob->has_method() ? InMethod(program, *blob, pc, where)
                                   : blob->kind == Kind::kInterpreter
                                       ? InInterpreter(program.memory, *blob, pc, where)
                                       : InStub(program.memory, *blob, pc, where);
  if (!site || watch.stalled()) return std::nullopt;
  return use(sites_[{pc, where}] = {*site, blob});
}

bool SiteCache::IsStillThere(const LateMemory& program, KnownBlob& blob) {
  if (blob.is_gone) return false;
  if (program.sample_time <= blob.checked) return true;
  const StallWatch watch;
  const std::optional<BlobIdentity> identity = ReadIdentity(program.memory, layout_, blob);
  if (watch.stalled()) return false;
  // The code cache never shrinks, so it is unreadable only once the process has ended.
  if (identity && *identity != blob.identity) NoteGone(program, blob);
  blob.checked = program.read_after;
  return !blob.is_gone;
}

void SiteCache::NoteGone(const LateMemory& program, KnownBlob& blob) {
  blob.is_gone = true;
  reuse_.NoteGone(blob.last_ran, program);
  live_.erase(blob.range.end);
}

SiteCache::KnownBlob* SiteCache::BlobAt(const LateMemory& program, VirtualAddress address) {
  const auto first_over = [&](AddressRange range) -> KnownBlob* {
    const auto next = live_.upper_bound(range.start);
    return next != live_.end() && next->second->range.Overlaps(range) ? next->second : nullptr;
  };
  const StallWatch watch;
  KnownBlob* known = first_over({address, address + 1});
  if (known != nullptr && IsStillThere(program, *known)) {
    return known->code.Contains(address) ? known : nullptr;
  }
  std::optional<CodeBlob> found = FindBlob(program.memory, layout_, address);
  if (!found) return nullptr;
  for (const auto& witness :
       std::span(blobs_).last(std::min(blobs_.size(), ReuseLog::kWitnesses))) {
    if (ReuseLog::IsRecent(witness->last_ran, program)) IsStillThere(program, *witness);
  }
  const MonoTime now = reuse_.NoteRead(program);
  if (watch.stalled()) return nullptr;
  while (KnownBlob* old = first_over(found->range)) NoteGone(program, *old);
  // The JVM makes these before it runs any method.
  const bool is_original =
      found->kind == Kind::kInterpreter || found->name.starts_with("StubRoutines");
  const MonoTime first_read = is_original ? MonoTime::min() : now;
  blobs_.push_back(
      std::make_unique<KnownBlob>(KnownBlob{*std::move(found), first_read, program.read_after}));
  KnownBlob* blob = blobs_.back().get();
  return live_[blob->range.end] = blob;
}

std::optional<SiteCache::NamedFrame> SiteCache::FrameOf(const LateMemory& program, KnownBlob& blob,
                                                        std::span<const Scope> scopes) {
  const auto frame_at = [&](FrameTable::PlaceId place) {
    // A wrapper without a frame links a method handle to its target.
    const bool invisible = blob.frame_bytes == 0;
    return FrameTable::FrameOf(table_.AddCode(blob.code, TierOf(blob), invisible), place);
  };
  if (scopes.empty()) {
    const MethodCache::Method* method = blob.holder ? nullptr : methods_.Find(program, blob.method);
    if (method != nullptr) {
      blob.holder =
          NamedFrame{frame_at(table_.AddPlace(method->function, /*line=*/0)), method->first_read};
    }
    return blob.holder;
  }
  FrameTable::PlaceId place = FrameTable::PlaceId::kNone;
  MonoTime first_read = MonoTime::min();
  for (const Scope& scope : scopes | std::views::reverse) {
    const MethodCache::Method* method = methods_.Find(program, scope.method);
    if (method == nullptr) return std::nullopt;
    first_read = std::max(first_read, method->first_read);
    place = table_.AddPlace(method->function, method->lines.LineAt(scope.bytecode_index), place);
    // The table is full.
    if (place == FrameTable::PlaceId::kNone) break;
  }
  return NamedFrame{frame_at(place), first_read};
}

std::optional<Site> SiteCache::InMethod(const LateMemory& program, KnownBlob& blob,
                                        VirtualAddress pc, FrameSite where) {
  const MemoryReader& memory = program.memory;
  const bool after_call = where == FrameSite::kAfterCall;
  // A record stands at the end of the instructions that it describes.
  std::optional<PcDesc> desc;
  if (after_call || layout_.describes_all_code) {
    desc = FindPcDesc(memory, layout_, blob, after_call ? pc : pc + 1);
  }
  Site site{.is_java = true};
  bool is_described = desc && layout_.describes_all_code;
  if (after_call && std::ranges::count(blob.deopt_handlers, pc) > 0) {
    site.role = Role::kDeoptimized;
    site.shape.size = blob.orig_pc_offset;
  } else if (after_call && desc && desc->pc == pc) {
    site.role = Role::kAfterJavaCall;
    site.shape = FrameShape::Sized(blob.frame_bytes, true);
    is_described = true;
  } else {
    site.role = RoleOfOtherSite(memory, pc, where);
    site.shape = ShapeInMethod(memory, blob, pc);
  }
  // The wrapper that enters a virtual thread calls a method. Its frame pointer may be from another
  // carrier, and like any wrapper it pushes nothing for its main call.
  if (blob.kind == Kind::kNativeWrapper && site.role == Role::kAfterOtherCall) {
    site.role = Role::kAfterJavaCall;
    if (site.shape.kind == FrameShape::Kind::kLinked) {
      site.shape = FrameShape::Sized(blob.frame_bytes, true);
    }
  }

  // The compiler mixes the instructions of inlined methods, so elsewhere only their holder is
  // certain.
  std::vector<Scope> scopes;
  if (is_described) scopes = ReadScopes(memory, layout_, blob, *desc);
  const std::optional<NamedFrame> named = FrameOf(program, blob, scopes);
  if (!named) return std::nullopt;
  site.frame = named->frame;
  site.methods_read = named->first_read;
  return site;
}

Site SiteCache::InInterpreter(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc,
                              FrameSite where) {
  const bool after_call = where == FrameSite::kAfterCall;
  if (codelets_.empty()) {
    const StallWatch watch;
    codelets_ = ReadCodelets(memory, layout_);
    if (watch.stalled()) codelets_.clear();
  }
  // A method returns to an address that was pushed for it, which may be a codelet's first.
  Site site{.role = after_call ? Role::kAfterJavaCall : Role::kNone, .is_java = true};
  const auto codelet =
      std::ranges::upper_bound(codelets_, pc, {}, [](const Codelet& it) { return it.code.end; });
  if (codelet != codelets_.end() && codelet->code.Contains(pc)) {
    site.shape = ShapeInInterpreter(PeekBytes(memory, codelet->code.start, codelet->code.size()),
                                    pc - codelet->code.start, codelet->is_method_entry);
  }
  // Between two frames, the time is that of the call.
  const bool invisible = site.shape.kind == FrameShape::Kind::kSized;
  site.frame = table_.AddStub(blob.name, blob.code, invisible);
  return site;
}

Site SiteCache::InStub(const MemoryReader& memory, const CodeBlob& blob, VirtualAddress pc,
                       FrameSite where) {
  const bool after_call = where == FrameSite::kAfterCall;
  if (after_call && pc == layout_.call_stub_return) {
    return {.frame = table_.AddStub("call_stub", {}, /*invisible=*/true),
            .shape = {.kind = FrameShape::Kind::kLinked},
            .role = Role::kAfterJavaCall};
  }
  Site site{.role = RoleOfOtherSite(memory, pc, where)};
  if (after_call && blob.kind == Kind::kContinuationStubs && site.role == Role::kNone) {
    return {.frame = table_.AddStub("[Continuation Barrier]"), .role = Role::kBarrier};
  }
  // Through these, native code calls a method.
  if (site.role == Role::kAfterOtherCall && blob.name.starts_with("upcall_stub")) {
    site.role = Role::kAfterJavaCall;
  }
  const bool is_trampoline = blob.kind == Kind::kAdapter || blob.kind == Kind::kDispatch;
  if (!is_trampoline) {
    site.shape = ShapeInOtherStub(memory, blob, pc, where);
  } else if (!after_call && blob.kind == Kind::kDispatch) {
    site.shape = FrameShape::Frameless();
  } else if (!after_call && blob.code.size() <= kLargestAdapter) {
    site.shape =
        ShapeInAdapter(PeekBytes(memory, blob.code.start, blob.code.size()), pc - blob.code.start);
  }
  site.is_java = is_trampoline;
  site.frame = table_.AddStub(blob.name, blob.code, is_trampoline);
  return site;
}

}  // namespace profd::jvm
