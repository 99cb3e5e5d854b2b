#include "runtimes/jvm/walk/frame_shape.h"

#include <gtest/gtest.h>

#include <string_view>

namespace profd::jvm {
namespace {

using std::string_view_literals::operator""sv;

Bytes Code(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

FrameShape OnStack(int32_t size, std::optional<Register> caller_sp) {
  return {.kind = FrameShape::Kind::kSized, .caller_sp = caller_sp, .size = size};
}

FrameShape InRegister(Register return_address, std::optional<Register> caller_sp) {
  FrameShape shape = OnStack(0, caller_sp);
  shape.return_address = return_address;
  return shape;
}

constexpr FrameShape kInterpreted{.kind = FrameShape::Kind::kInterpreted};

TEST(FrameShapeTest, APrologueMayStoreTheFramePointerLast) {
  // sub rsp, 24; mov [rsp + 16], rbp
  const Bytes code = Code("\x48\x81\xec\x18\0\0\0\x48\x89\x6c\x24\x10"sv);
  EXPECT_EQ(ShapeInPrologue(code, 32), FrameShape::Frameless());
  EXPECT_EQ(ShapeInPrologue(code.subspan(7), 32), FrameShape::Sized(32, false));
  EXPECT_EQ(ShapeInPrologue(code.first(9), 32), FrameShape());
}

TEST(FrameShapeTest, WordsPushedAroundACallAreCounted) {
  // push rax; push rcx; call rdx; pop rcx; pop rax; jmp
  const Bytes code = Code("\x50\x51\xff\xd2\x59\x58\xeb\x00"sv);
  EXPECT_EQ(ShapeInBody(code, 0, 48), FrameShape::Sized(48, true));
  EXPECT_EQ(ShapeInBody(code, 1, 48), FrameShape::Sized(56, true));
  EXPECT_EQ(ShapeInBody(code, 4, 48), FrameShape::Sized(64, true));
}

TEST(FrameShapeTest, AMethodThatThrowsJumpsWithoutItsFrame) {
  // add rsp, 32; pop rbp; jmp
  const Bytes code = Code("\x48\x83\xc4\x20\x5d\xe9\0\0\0\0"sv);
  EXPECT_EQ(ShapeInBody(code, 0, 48), FrameShape::Sized(48, true));
  EXPECT_EQ(ShapeInBody(code, 5, 48), FrameShape::Frameless());
}

TEST(FrameShapeTest, TheInterpreterHoldsTheReturnAddressWhileItMakesRoomForLocals) {
  // pop rax; push 0; push rax; push rbp; mov rbp, rsp; push r13
  const Bytes code = Code("\x58\x6a\x00\x50\x55\x48\x8b\xec\x41\x55"sv);
  EXPECT_EQ(ShapeInInterpreter(code, 0, true), OnStack(8, kR13));
  EXPECT_EQ(ShapeInInterpreter(code, 3, true), InRegister(kRax, kR13));
  EXPECT_EQ(ShapeInInterpreter(code, 5, true), OnStack(16, kR13));
  EXPECT_EQ(ShapeInInterpreter(code, 8, true), kInterpreted);
}

TEST(FrameShapeTest, TheInterpreterReturnsThroughRegisters) {
  // leave; pop r13; mov rsp, rbx; jmp r13; nop
  const Bytes code = Code("\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5\x90");
  EXPECT_EQ(ShapeInInterpreter(code, 0, false), kInterpreted);
  EXPECT_EQ(ShapeInInterpreter(code, 1, false), OnStack(8, kRbx));
  EXPECT_EQ(ShapeInInterpreter(code, 6, false), InRegister(kR13, kRbx));
  EXPECT_EQ(ShapeInInterpreter(code, 9, false), kInterpreted);
  EXPECT_EQ(ShapeInInterpreter(code, 2, false), FrameShape());
}

TEST(FrameShapeTest, AnAdapterMovesTheReturnAddressBelowTheArguments) {
  // jmp r11; pop rax; mov r13, rsp; sub rsp, 16; mov [rsp], rax; jmp rcx
  const Bytes code = Code("\x41\xff\xe3\x58\x4c\x8b\xec\x48\x83\xec\x10\x48\x89\x04\x24\xff\xe1");
  EXPECT_EQ(ShapeInAdapter(code, 3), FrameShape::Frameless());
  EXPECT_EQ(ShapeInAdapter(code, 4), InRegister(kRax, std::nullopt));
  EXPECT_EQ(ShapeInAdapter(code, 11), InRegister(kRax, kR13));
  EXPECT_EQ(ShapeInAdapter(code, 15), OnStack(8, kR13));
}

}  // namespace
}  // namespace profd::jvm
