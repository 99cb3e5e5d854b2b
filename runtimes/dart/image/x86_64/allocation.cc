#include "runtimes/dart/image/allocation.h"

#include <algorithm>
#include <array>

#include "arch/frame_code.h"

namespace profd::dart {
namespace {

constexpr uint64_t kSmallestObject = 16;
constexpr uint64_t kArrayHeaderBytes = 24;
constexpr uint64_t kLargestObject = uint64_t{1} << 36;
// From a pointer to a Code object.
constexpr uint64_t kEntryPointField = 7;

#pragma pack(push, 1)
// mov r8d, header
struct LoadHeader {
  uint16_t opcode;
  uint32_t header;
};
#pragma pack(pop)

template <typename T>
T ReadAt(const MemoryReader& memory, VirtualAddress address) {
  std::array<uint8_t, sizeof(T)> bytes{};
  return ByteReader(Bytes(bytes).first(memory.Read(address, bytes))).Read<T>();
}

uint64_t StackWord(const ThreadState& state, size_t index) {
  ByteReader reader(state.stack);
  reader.Take(index * sizeof(uint64_t));
  return reader.Read<uint64_t>();
}

uint64_t SizeInHeader(uint64_t header) { return header >> 4 & 0xf0; }

// For a stub that makes objects of one size, and so stores a constant header.
uint64_t FixedSize(const MemoryReader& memory, VirtualAddress start) {
  // mov qword [rax - 1], header
  constexpr std::array<uint8_t, 4> kStoreHeader = {0x48, 0xc7, 0x40, 0xff};
  const auto code = ReadAt<std::array<uint8_t, 64>>(memory, start);
  const auto* const end = code.end();
  return SizeInHeader(
      ByteReader({std::ranges::search(code, kStoreHeader).end(), end}).Read<uint32_t>());
}

// Each class has a stub of its own, which loads the header and jumps to the shared one. Compiled
// code calls it directly, and JIT code through the Code object in r12.
std::string ClassOfInstance(const Registers& registers, VirtualAddress return_address,
                            const MemoryReader& memory, CodeNamer name_at) {
  const std::optional<VirtualAddress> called = DirectCallTarget(memory, return_address);
  const VirtualAddress stub =
      called ? *called : ReadAt<uint64_t>(memory, registers[kR12] + kEntryPointField);
  const auto load = ReadAt<LoadHeader>(memory, stub);
  if (load.opcode != 0xb841 || load.header != registers[kR8]) return "";
  const std::string name = name_at(stub);
  return name.starts_with("new ") ? name.substr(4) : "";
}

// From the kind in the name of a shared stub, as in "AllocateUint8Array".
std::string BuiltInClass(std::string_view kind) {
  if (kind == "Array") return "_List";
  if (kind == "GrowableArray") return "_GrowableList";
  if (kind == "Context") return "Context";
  if (kind.ends_with("Array")) return "_" + std::string(kind.substr(0, kind.size() - 5)) + "List";
  for (const std::string_view family : {"Closure", "Record", "Mint"}) {
    if (kind.starts_with(family)) return "_" + std::string(family);
  }
  return "_" + std::string(kind);
}

// Where the stub that holds `address` starts, to within its alignment.
VirtualAddress StartOfStub(VirtualAddress address, const std::string& name, CodeNamer name_at) {
  constexpr uint64_t kAlignment = 4;
  constexpr uint64_t kLongestStub = 256;
  VirtualAddress start = address / kAlignment * kAlignment;
  while (address - start < kLongestStub && name_at(start - kAlignment) == name) start -= kAlignment;
  return start;
}

}  // namespace

AllocatedObject ReadAllocation(AllocationSite site, const ThreadState& state,
                               const MemoryReader& memory, CodeNamer name_at) {
  constexpr std::string_view kPrefix = "stub Allocate";
  const Registers& registers = state.registers;
  const bool at_probe = site == AllocationSite::kProbePoint;
  const VirtualAddress in_stub = at_probe ? StackWord(state, 0) : registers[kRip];
  const std::string stub = name_at(in_stub);
  if (!stub.starts_with(kPrefix)) return {.bytes = kSmallestObject};
  const std::string_view kind = std::string_view(stub).substr(kPrefix.size());

  AllocatedObject object{.class_name = BuiltInClass(kind)};
  if (kind.starts_with("Object")) {
    // A stub pushes rbp around its call of the probe point.
    const VirtualAddress return_address = StackWord(state, at_probe ? 2 : 0);
    object = {ClassOfInstance(registers, return_address, memory, name_at),
              SizeInHeader(registers[kR8])};
  } else if (kind.ends_with("Array") && kind != "GrowableArray") {
    // Afterwards rax points to it and rcx to its end. Before, r10 is twice a list's length.
    object.bytes = at_probe ? registers[kRcx] - (registers[kRax] - 1)
                            : (registers[kR10] * 4 + kArrayHeaderBytes + 15) & ~uint64_t{15};
  } else {
    object.bytes = FixedSize(memory, StartOfStub(in_stub, stub, name_at));
  }
  if (object.bytes < kSmallestObject || object.bytes > kLargestObject) {
    object.bytes = kSmallestObject;
  }
  return object;
}

bool CallsProbePoint(Bytes stub) {
  // push rbp; mov rbp, rsp. It has no other need of a frame.
  constexpr std::array<uint8_t, 4> kEnterFrame = {0x55, 0x48, 0x89, 0xe5};
  return !std::ranges::search(stub, kEnterFrame).empty();
}

}  // namespace profd::dart
