#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtimes/jvm/vm/layout.h"

namespace profd::jvm {

// What tells a blob from another that later takes its address.
struct BlobIdentity {
  bool is_used = false;
  uint64_t size = 0;
  VirtualAddress name = 0;
  // 0 unless it is a compiled method.
  uint64_t compile_id = 0;

  bool operator==(const BlobIdentity&) const = default;
};

// One allocation of generated code: a compiled method, the interpreter, or some stubs.
struct CodeBlob {
  enum class Kind : uint8_t {
    kMethod,
    // The compiled way into a native method or an intrinsic. It has no scopes.
    kNativeWrapper,
    kInterpreter,
    // Moves arguments between interpreted and compiled code.
    kAdapter,
    // Picks a call's target and jumps there.
    kDispatch,
    kContinuationStubs,
    kOtherStub,
  };

  bool has_method() const { return kind == Kind::kMethod || kind == Kind::kNativeWrapper; }

  Kind kind = Kind::kOtherStub;
  std::string name;
  BlobIdentity identity;
  AddressRange range;
  AddressRange code;
  // With the return address. 0 if its frames have no fixed size.
  int32_t frame_bytes = 0;

  // The rest is for those that have a method.
  VirtualAddress method = 0;
  // From 1 to 3 for C1, and 4 for C2.
  int level = 0;
  // From the first of these to the second, it builds its frame.
  VirtualAddress verified_entry = 0;
  VirtualAddress frame_complete = 0;
  // A deoptimized frame returns to one of these, and keeps its true address at `orig_pc_offset`.
  std::array<VirtualAddress, 2> deopt_handlers{};
  int32_t orig_pc_offset = 0;
  AddressRange pc_descs;
  VirtualAddress scopes = 0;
  VirtualAddress metadata = 0;
};

// Null outside the JVM's code cache.
const CodeHeap* HeapOf(const Layout& layout, VirtualAddress address);

// The blob that holds the address now. Empty if it is free.
std::optional<CodeBlob> FindBlob(const MemoryReader& memory, const Layout& layout,
                                 VirtualAddress address);

// Of what now lies at the blob's address. Empty if that cannot be read.
std::optional<BlobIdentity> ReadIdentity(const MemoryReader& memory, const Layout& layout,
                                         const CodeBlob& blob);

// The compiler's record of where an instruction stands in the source.
struct PcDesc {
  VirtualAddress pc = 0;
  uint32_t scope = 0;
};

// The first at or after `pc`.
std::optional<PcDesc> FindPcDesc(const MemoryReader& memory, const Layout& layout,
                                 const CodeBlob& blob, VirtualAddress pc);

struct Scope {
  VirtualAddress method = 0;
  uint32_t bytecode_index = 0;
};

// The innermost inlined method first. Empty unless the chain ends in the blob's own method.
std::vector<Scope> ReadScopes(const MemoryReader& memory, const Layout& layout,
                              const CodeBlob& blob, PcDesc desc);

// A part of the interpreter.
struct Codelet {
  AddressRange code;
  // It is called with no frame, and may build one.
  bool is_method_entry = false;
};

// By ascending address.
std::vector<Codelet> ReadCodelets(const MemoryReader& memory, const Layout& layout);

}  // namespace profd::jvm
