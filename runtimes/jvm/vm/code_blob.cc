#include "runtimes/jvm/vm/code_blob.h"

#include <algorithm>

#include "runtimes/jvm/vm/compressed_stream.h"

namespace profd::jvm {
namespace {

using Kind = CodeBlob::Kind;

constexpr uint64_t kWord = sizeof(VirtualAddress);
constexpr uint64_t kLargestBlob = uint64_t{64} << 20;
constexpr uint64_t kMaxFrameWords = 1 << 17;
// A step is of up to 254 segments, but those in a block that was merged from others are shorter.
constexpr int kMaxSegmentSteps = 4096;
constexpr size_t kMaxInlining = 256;
constexpr size_t kMaxCodelets = 1024;
constexpr uint64_t kLargestCodelet = uint64_t{64} << 10;

Kind KindOf(std::string_view name) {
  if (name == "nmethod") return Kind::kMethod;
  if (name == "native nmethod") return Kind::kNativeWrapper;
  if (name == "Interpreter") return Kind::kInterpreter;
  if (name == "I2C/C2I adapters") return Kind::kAdapter;
  if (name == "vtable chunks" || name == "InlineCacheBuffer" || name == "MethodHandles adapters") {
    return Kind::kDispatch;
  }
  const bool is_continuation = name.starts_with("StubRoutines (continuation");
  return is_continuation ? Kind::kContinuationStubs : Kind::kOtherStub;
}

// 0 if the address is in no block.
VirtualAddress BlockOf(const MemoryReader& memory, const CodeHeap& heap, VirtualAddress address) {
  constexpr uint8_t kFree = 0xff;
  uint64_t segment = (address - heap.range.start) >> heap.segment_shift;
  for (int steps = 0; steps < kMaxSegmentSteps; ++steps) {
    uint8_t back = kFree;
    if (memory.Read(heap.segment_map + segment, {&back, 1}) == 0) break;
    if (back == 0) return heap.range.start + (segment << heap.segment_shift);
    if (back == kFree || back > segment) break;
    segment -= back;
  }
  return 0;
}

// For a field of the blob that holds either an address or an offset from `base`.
VirtualAddress Locate(const MemoryReader& memory, VirtualAddress blob, Field field,
                      VirtualAddress base) {
  return field.exists() ? Peek(memory, blob, field) + (field.size == kWord ? 0 : base) : 0;
}

void ReadMethodPart(const MemoryReader& memory, const Layout& layout, CodeBlob& blob) {
  const auto& fields = layout.nmethod;
  const VirtualAddress start = blob.range.start;
  const auto peek = [&](Field field) { return Peek(memory, start, field); };
  const auto locate = [&](Field field, VirtualAddress base) {
    return Locate(memory, start, field, base);
  };
  blob.method = peek(fields.method);
  blob.level = static_cast<int>(peek(fields.level));
  blob.verified_entry = locate(fields.verified_entry, blob.code.start);
  blob.frame_complete = locate(layout.blob.frame_complete, blob.code.start);
  if (blob.kind != Kind::kMethod) return;
  blob.deopt_handlers = {locate(fields.deopt_handler, start),
                         locate(fields.deopt_mh_handler, start)};
  blob.orig_pc_offset = static_cast<int32_t>(peek(fields.orig_pc));
  const bool is_split = fields.immutable_data.exists();
  const VirtualAddress tables = is_split ? peek(fields.immutable_data) : start;
  blob.pc_descs = {locate(fields.pcs, tables), locate(fields.pcs_end, tables)};
  blob.scopes = locate(fields.scopes, tables);
  blob.metadata = fields.mutable_data.exists()
                      ? peek(fields.mutable_data) + peek(fields.relocation_size)
                      : locate(fields.metadata, is_split ? blob.code.end : start);
}

}  // namespace

const CodeHeap* HeapOf(const Layout& layout, VirtualAddress address) {
  const auto heap = std::ranges::find_if(
      layout.heaps, [&](const CodeHeap& it) { return it.range.Contains(address); });
  return heap != layout.heaps.end() ? &*heap : nullptr;
}

std::optional<BlobIdentity> ReadIdentity(const MemoryReader& memory, const Layout& layout,
                                         const CodeBlob& blob) {
  const VirtualAddress start = blob.range.start;
  uint8_t used = 0;
  if (memory.Read(start - layout.block.header_bytes + layout.block.used.offset, {&used, 1}) == 0) {
    return std::nullopt;
  }
  return BlobIdentity{
      .is_used = used != 0,
      .size = Peek(memory, start, layout.blob.size),
      .name = Peek(memory, start, layout.blob.name),
      .compile_id = blob.has_method() ? Peek(memory, start, layout.nmethod.compile_id) : 0};
}

std::optional<CodeBlob> FindBlob(const MemoryReader& memory, const Layout& layout,
                                 VirtualAddress address) {
  const CodeHeap* heap = HeapOf(layout, address);
  const VirtualAddress block = heap != nullptr ? BlockOf(memory, *heap, address) : 0;
  if (block == 0) return std::nullopt;
  const VirtualAddress start = block + layout.block.header_bytes;
  CodeBlob blob{.name = PeekString(memory, Peek(memory, start, layout.blob.name))};
  blob.kind = KindOf(blob.name);
  blob.range.start = start;
  blob.identity = ReadIdentity(memory, layout, blob).value_or(BlobIdentity());
  blob.range.end = start + blob.identity.size;
  blob.code = Intersection(blob.range, {Locate(memory, start, layout.blob.code_begin, start),
                                        Locate(memory, start, layout.blob.code_end, start)});
  if (!blob.identity.is_used || blob.name.empty() || blob.identity.size > kLargestBlob ||
      !blob.code.Contains(address)) {
    return std::nullopt;
  }
  const uint64_t words = Peek(memory, start, layout.blob.frame_size);
  if (words <= kMaxFrameWords) blob.frame_bytes = static_cast<int32_t>(words * kWord);
  if (blob.has_method()) ReadMethodPart(memory, layout, blob);
  return blob;
}

std::optional<PcDesc> FindPcDesc(const MemoryReader& memory, const Layout& layout,
                                 const CodeBlob& blob, VirtualAddress pc) {
  if (blob.pc_descs.empty() || blob.pc_descs.size() > kLargestBlob) return std::nullopt;
  const auto entry = [&](uint64_t index) {
    return blob.pc_descs.start + index * layout.pc_desc.bytes;
  };
  const auto pc_of = [&](uint64_t index) {
    return blob.code.start + Peek(memory, entry(index), layout.pc_desc.pc);
  };
  const uint64_t count = blob.pc_descs.size() / layout.pc_desc.bytes;
  uint64_t low = 0;
  for (uint64_t high = count; low < high;) {
    const uint64_t middle = (low + high) / 2;
    if (pc_of(middle) < pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == count) return std::nullopt;
  return PcDesc{pc_of(low), static_cast<uint32_t>(Peek(memory, entry(low), layout.pc_desc.scope))};
}

std::vector<Scope> ReadScopes(const MemoryReader& memory, const Layout& layout,
                              const CodeBlob& blob, PcDesc desc) {
  std::vector<Scope> scopes;
  for (uint32_t offset = desc.scope; offset != 0;) {
    std::array<uint8_t, 15> bytes{};
    CompressedStream stream(Bytes(bytes).first(memory.Read(blob.scopes + offset, bytes)),
                            layout.version);
    offset = stream.ReadUnsigned();
    // Both count from 1. An index of 0 is the method's entry, before its first bytecode.
    const uint64_t method = stream.ReadUnsigned();
    const uint32_t index = stream.ReadUnsigned();
    if (!stream.ok() || method == 0 || scopes.size() == kMaxInlining) return {};
    scopes.push_back({Peek(memory, blob.metadata + kWord * (method - 1)), std::max(index, 1U) - 1});
  }
  if (!scopes.empty() && scopes.back().method != blob.method) return {};
  return scopes;
}

std::vector<Codelet> ReadCodelets(const MemoryReader& memory, const Layout& layout) {
  constexpr uint64_t kCodeAlignment = 32;
  const auto& fields = layout.interpreter;
  const VirtualAddress queue = Peek(memory, fields.queue);
  VirtualAddress next = Peek(memory, queue, fields.buffer);
  const VirtualAddress end = next + Peek(memory, queue, fields.end);
  std::vector<Codelet> codelets;
  while (next < end && codelets.size() < kMaxCodelets) {
    const uint64_t size = Peek(memory, next, fields.size);
    if (size == 0 || size > kLargestCodelet) break;
    const VirtualAddress code =
        (next + fields.codelet_bytes + kCodeAlignment - 1) & -kCodeAlignment;
    const std::string description = PeekString(memory, Peek(memory, next, fields.description));
    next += size;
    codelets.push_back({{code, next}, description.starts_with("method entry point")});
  }
  return codelets;
}

}  // namespace profd::jvm
