#include "runtimes/jvm/walk/frame_shape.h"

#include <algorithm>
#include <string_view>

#include "arch/x86_64/instruction.h"

namespace profd::jvm {
namespace {

using Kind = FrameShape::Kind;

// Enough to get through the code that restores all registers after a call.
constexpr int kMaxLookAhead = 40;

// By their numbers in an instruction.
constexpr std::array<Register, 16> kRegisters = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                                 kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};

std::string_view AsText(Bytes code) {
  return {reinterpret_cast<const char*>(code.data()), code.size()};
}

// HotSpot's assembler has one encoding for each instruction that matters here, so they are known by
// their bytes. That is several times quicker than decoding operands.
class Cursor {
 public:
  Cursor(Bytes code, size_t offset) : code_(code), next_(offset) {}

  // Moves to the next instruction. False if there is none.
  bool Advance() {
    offset_ = next_;
    if (offset_ >= code_.size()) return false;
    const auto info = Instruction::DecodeInfo(code_.subspan(offset_));
    if (!info) return false;
    info_ = *info;
    next_ += info_.length;
    return true;
  }

  size_t offset() const { return offset_; }
  bool Is(ZydisMnemonic mnemonic) const { return info_.mnemonic == mnemonic; }
  bool StartsWith(std::string_view bytes) const {
    return AsText(code_.subspan(offset_, info_.length)).starts_with(bytes);
  }
  bool EndsBlock() const { return Is(ZYDIS_MNEMONIC_JMP) || Is(ZYDIS_MNEMONIC_RET); }

  std::optional<Register> Pushed() const { return RegisterInOpcode(0x50); }
  std::optional<Register> Popped() const { return RegisterInOpcode(0x58); }

  // "mov rsp, ...".
  bool SetsStackPointer() const {
    return (StartsWith("\x48\x8b") || StartsWith("\x49\x8b")) && info_.raw.modrm.reg == 4;
  }
  std::optional<Register> CopiedToStackPointer() const {
    if (!SetsStackPointer() || info_.raw.modrm.mod != 3) return std::nullopt;
    return kRegisters[info_.raw.modrm.rm + 8 * info_.raw.rex.B];
  }

  // What it adds to the stack pointer.
  int64_t StackChange() const {
    if (Is(ZYDIS_MNEMONIC_PUSH) || Is(ZYDIS_MNEMONIC_PUSHFQ)) return -kStackWord;
    if (Is(ZYDIS_MNEMONIC_POP) || Is(ZYDIS_MNEMONIC_POPFQ)) return kStackWord;
    if (StartsWith("\x48\x83\xc4") || StartsWith("\x48\x81\xc4")) return info_.raw.imm[0].value.s;
    if (StartsWith("\x48\x83\xec") || StartsWith("\x48\x81\xec")) return -info_.raw.imm[0].value.s;
    return 0;
  }

 private:
  std::optional<Register> RegisterInOpcode(uint8_t family) const {
    if (info_.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || (info_.opcode & ~7) != family) {
      return std::nullopt;
    }
    return kRegisters[(info_.opcode & 7) + 8 * info_.raw.rex.B];
  }

  Bytes code_;
  size_t offset_ = 0;
  size_t next_;
  ZydisDecodedInstruction info_{};
};

FrameShape SizedIfPossible(int64_t size, bool saves_frame_pointer) {
  const int64_t least = saves_frame_pointer ? 2 * kStackWord : kStackWord;
  if (size < least || size > INT32_MAX / 2) return {};
  return FrameShape::Sized(static_cast<int32_t>(size), saves_frame_pointer);
}

// Whether the frame has gone by the jump that follows `before`. A method that throws does
// "add rsp, N; pop rbp; jmp". One that meets a safepoint as it returns loads its own address into
// r10, stores that in the thread, and jumps.
bool JumpsWithoutFrame(std::string_view before) {
  const auto has = [&](size_t back, std::string_view bytes) {
    return before.size() >= back && before.substr(before.size() - back).starts_with(bytes);
  };
  if (before.ends_with('\x5d') && (has(5, "\x48\x83\xc4") || has(8, "\x48\x81\xc4"))) return true;
  return has(7, "\x4d\x89\x97") && (has(17, "\x49\xba") || has(14, "\x4c\x8d\x15"));
}

// After "leave", the interpreter pops the return address, and then takes its caller's stack pointer
// from a register.
FrameShape AfterLeaving(Cursor cursor) {
  for (int count = 0; count < 4 && cursor.Advance(); ++count) {
    FrameShape shape = FrameShape::Frameless();
    shape.caller_sp = cursor.CopiedToStackPointer();
    if (shape.caller_sp) return shape;
  }
  return {};
}

// Follows the return address through code that has no frame.
void FollowReturnAddress(const Cursor& cursor, FrameShape& shape) {
  if (shape.return_address) {
    // An adapter stores it below the arguments, and goes on to use the register.
    if (cursor.StartsWith("\x48\x89\x04\x24") || cursor.Pushed() == shape.return_address) {
      shape.return_address.reset();
      shape.size = kStackWord;
    }
  } else if (shape.size == kStackWord && cursor.Popped()) {
    shape.return_address = cursor.Popped();
    shape.size = 0;
  } else if (cursor.Pushed()) {
    shape.size += kStackWord;
  } else if (cursor.Popped()) {
    shape.size -= kStackWord;
  }
}

}  // namespace

InterpreterFrame InterpreterFrameOf(int version) {
  // JDK 9 added a slot for the class.
  const int64_t shift = version == 8 ? kStackWord : 0;
  return {.method_register = kRbx,
          .caller_sp_register = kR13,
          .bytecode_register = kR13,
          .caller_sp = -8,
          .method = -24,
          .pool_cache = -48 + shift,
          .bytecode = -64 + shift,
          .bottom = -72 + shift};
}

FrameShape ShapeInPrologue(Bytes rest, int32_t frame_bytes) {
  int64_t size = frame_bytes;
  bool is_saved = true;
  Cursor cursor(rest, 0);
  while (cursor.Advance()) {
    size += cursor.StackChange();
    // "push rbp", or "mov [rsp + N], rbp".
    is_saved &= cursor.Pushed() != kRbp && !cursor.StartsWith("\x48\x89\x6c\x24") &&
                !cursor.StartsWith("\x48\x89\xac\x24");
  }
  return cursor.offset() == rest.size() ? SizedIfPossible(size, is_saved) : FrameShape();
}

// Wherever compiled code jumps, its frame has the usual size. So what it pops before its next jump
// is what it has pushed beyond that.
FrameShape ShapeInBody(Bytes code, size_t offset, int32_t frame_bytes) {
  int64_t popped = 0;
  bool passed_call = false;
  Cursor cursor(code, offset);
  for (int count = 0; count < kMaxLookAhead && cursor.Advance(); ++count) {
    if (cursor.Popped() == kRbp) return SizedIfPossible(popped + 2 * kStackWord, true);
    if (cursor.Is(ZYDIS_MNEMONIC_RET)) return SizedIfPossible(popped + kStackWord, false);
    if (cursor.Is(ZYDIS_MNEMONIC_LEAVE)) return {.kind = Kind::kLinked};
    if (cursor.Is(ZYDIS_MNEMONIC_JMP)) {
      // A call may never return, and then what follows it is another block.
      if (!passed_call && JumpsWithoutFrame(AsText(code.first(cursor.offset())))) {
        return FrameShape::Frameless();
      }
      return SizedIfPossible(frame_bytes + std::max<int64_t>(popped, 0), true);
    }
    if (cursor.Is(ZYDIS_MNEMONIC_HLT) || cursor.Is(ZYDIS_MNEMONIC_INT3) ||
        cursor.SetsStackPointer())
      break;
    passed_call |= cursor.Is(ZYDIS_MNEMONIC_CALL);
    popped += cursor.StackChange();
  }
  // The look may have ended between the two halves of an epilogue.
  if (popped == frame_bytes - 2 * kStackWord) popped = 0;
  return SizedIfPossible(frame_bytes + std::max<int64_t>(popped, 0), true);
}

FrameShape ShapeInInterpreter(Bytes code, size_t offset, bool is_method_entry) {
  const FrameShape framed{.kind = Kind::kInterpreted};
  FrameShape entered = FrameShape::Frameless();
  entered.caller_sp = kR13;
  // At the start of each block.
  FrameShape usual = is_method_entry ? entered : framed;
  FrameShape shape = usual;
  Cursor cursor(code, 0);
  while (cursor.Advance() && cursor.offset() < offset) {
    if (cursor.EndsBlock()) {
      shape = usual;
    } else if (cursor.StartsWith("\x48\x8b\xec") && usual == entered) {  // mov rbp, rsp
      shape = usual = framed;
    } else if (cursor.Is(ZYDIS_MNEMONIC_LEAVE)) {
      shape = AfterLeaving(cursor);
    } else if (shape.kind == Kind::kSized) {
      FollowReturnAddress(cursor, shape);
      if (cursor.Is(ZYDIS_MNEMONIC_CALL)) shape = {};
    }
  }
  return cursor.offset() == offset ? shape : FrameShape();
}

// The first routine calls compiled code for the interpreter, which needs no stack pointer back. The
// others call the interpreter, and pass it their caller's stack pointer in r13.
FrameShape ShapeInAdapter(Bytes code, size_t offset) {
  FrameShape shape = FrameShape::Frameless();
  bool is_first = true;
  Cursor cursor(code, 0);
  while (cursor.Advance() && cursor.offset() < offset) {
    if (cursor.EndsBlock() || cursor.CopiedToStackPointer() == kR13) {
      shape = FrameShape::Frameless();
      is_first = false;
    } else if (is_first && cursor.StartsWith("\x48\x8b\x04\x24")) {  // mov rax, [rsp]
      shape.return_address = kRax;
    } else if (cursor.StartsWith("\x4c\x8d\x6c\x24\x08")) {  // lea r13, [rsp + 8]
      shape.caller_sp = kR13;
    } else if (cursor.StartsWith("\x4c\x8b\xec")) {  // mov r13, rsp
      // With the return address still on the stack, it is about to call the runtime.
      if (!shape.return_address) shape.kind = Kind::kUnknown;
      shape.caller_sp = kR13;
    } else {
      FollowReturnAddress(cursor, shape);
    }
  }
  return cursor.offset() == offset ? shape : FrameShape();
}

}  // namespace profd::jvm
