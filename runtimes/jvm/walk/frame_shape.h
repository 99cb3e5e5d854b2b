#pragma once

#include <optional>

#include "arch/unwind_rule.h"
#include "base/byte_reader.h"

// How HotSpot's code keeps its frames. Each architecture has its own implementation.
namespace profd::jvm {

// Where the way back to the caller is, at one instruction.
struct FrameShape {
  enum class Kind : uint8_t {
    kUnknown,
    // The return address is the last word of the `size` bytes above the stack pointer, and the
    // caller's stack pointer follows it, unless the registers below hold them.
    kSized,
    // The frame pointer leads to the caller's, and to the return address.
    kLinked,
    // The same, and the frame has the interpreter's slots.
    kInterpreted,
  };

  Kind kind = Kind::kUnknown;
  // Whether the caller's frame pointer is saved next to the return address, and not in place.
  bool saves_frame_pointer = false;
  std::optional<Register> return_address;
  std::optional<Register> caller_sp;
  int32_t size = 0;

  static FrameShape Sized(int32_t bytes, bool saves) {
    return {.kind = Kind::kSized, .saves_frame_pointer = saves, .size = bytes};
  }
  static FrameShape Frameless() { return Sized(kStackWord, false); }

  bool operator==(const FrameShape&) const = default;
};

// The interpreter's registers, and its slots in bytes from the frame pointer.
struct InterpreterFrame {
  // These two hold their values while a method's entry builds the frame.
  Register method_register;
  Register caller_sp_register;
  Register bytecode_register;
  int64_t caller_sp, method, pool_cache, bytecode;
  // The last slot that the entry fills.
  int64_t bottom;
};

InterpreterFrame InterpreterFrameOf(int version);

// How much code ShapeInBody wants on each side of the instruction.
inline constexpr size_t kBytesBefore = 20;
inline constexpr size_t kBytesAfter = 256;

// For a compiled method with frames of `frame_bytes`. `rest` is the part of its prologue that has
// yet to run.
FrameShape ShapeInPrologue(Bytes rest, int32_t frame_bytes);

// The same past the prologue, where it may have pushed more words or begun to return. The
// instruction is at `offset` in `code`.
FrameShape ShapeInBody(Bytes code, size_t offset, int32_t frame_bytes);

// For these, `code` is the whole routine.
FrameShape ShapeInInterpreter(Bytes code, size_t offset, bool is_method_entry);
FrameShape ShapeInAdapter(Bytes code, size_t offset);

}  // namespace profd::jvm
