#pragma once

#include <optional>
#include <vector>

#include "arch/registers.h"
#include "base/byte_reader.h"

// What the Dart VM's machine code tells of its internals. Each function gives nothing unless the
// code has the shape that it knows. Each architecture has its own implementation.
namespace profd::dart {

// Dart code keeps its Thread here.
inline constexpr Register kThreadRegister = kR14;

// From Dart_CurrentIsolate: the way from the thread pointer to the variable that holds the current
// Thread.
std::optional<int32_t> ReadThreadSlot(Bytes code);

// From Dart_GetCurrentUserTag: the one field of the Thread that it loads and never changes.
std::optional<uint32_t> ReadUserTagOffset(Bytes code);

// From Dart_IsStringLatin1.
std::optional<uint32_t> ReadLatin1ClassId(Bytes code);

// From a function that does nothing but return a constant.
std::optional<uint32_t> ReadConstant(Bytes code);

struct VmTagCode {
  uint32_t offset = 0;
  // The value that it has while Dart code runs.
  uint32_t dart_id = 0;
};
// From a snapshot's stubs, which reset the tag when a call to the runtime returns.
std::optional<VmTagCode> ReadVmTag(Bytes stubs);

// An instruction that takes the address of something.
struct Reference {
  uint64_t from = 0;
  uint64_t to = 0;
  // Where the next instruction stores that address, or 0.
  uint64_t stored_at = 0;
};
// In order. It does not decode from the start, so a few may be other instructions' operands.
std::vector<Reference> FindReferences(Bytes code, uint64_t address);

}  // namespace profd::dart
