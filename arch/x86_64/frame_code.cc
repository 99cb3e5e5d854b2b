#include "arch/frame_code.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace profd {
namespace {

constexpr uint8_t kPopRbp = 0x5d;
constexpr uint8_t kLeave = 0xc9;
constexpr uint8_t kCall = 0xe8;
// push rbp; mov rbp, rsp. The move has two encodings.
using Prologue = std::array<uint8_t, 4>;
constexpr std::array<Prologue, 2> kPrologues = {
    {{0x55, 0x48, 0x89, 0xe5}, {0x55, 0x48, 0x8b, 0xec}}};
// A tail call follows the removal of its frame within this many bytes.
constexpr uint64_t kLongestEpilogue = 64;

bool IsPrologue(const MemoryReader& code, VirtualAddress address) {
  Prologue bytes{};
  code.Read(address, bytes);
  return std::ranges::count(kPrologues, bytes) > 0;
}

}  // namespace

const std::array<Register, 8> kReturnAddressHolders = {kR8,  kR9,  kR10, kR11,
                                                       kR12, kR13, kR14, kR15};

std::optional<Register> PoppedReturnAddress(const MemoryReader& code, VirtualAddress pc) {
  for (const VirtualAddress push : {pc, pc - 1}) {
    // pop r8, up to pop r15
    std::array<uint8_t, 2> pop{};
    code.Read(push - pop.size(), pop);
    if (pop[0] == 0x41 && (pop[1] & ~7) == 0x58 && IsPrologue(code, push)) {
      return kReturnAddressHolders[pop[1] & 7];
    }
  }
  return std::nullopt;
}

std::optional<VirtualAddress> DirectCallTarget(const MemoryReader& code,
                                               VirtualAddress return_address) {
  std::array<uint8_t, 5> call{};
  if (code.Read(return_address - call.size(), call) != call.size() || call[0] != kCall)
    return std::nullopt;
  int32_t distance = 0;
  std::memcpy(&distance, &call[1], sizeof(distance));
  return return_address + distance;
}

bool HasFrameAt(const MemoryReader& code, VirtualAddress start, VirtualAddress pc) {
  if (pc < start + sizeof(Prologue) || !IsPrologue(code, start)) return false;
  std::array<uint8_t, kLongestEpilogue> room{};
  const std::span before = std::span(room).first(std::min(pc - start, kLongestEpilogue));
  return code.Read(pc - before.size(), before) == before.size() &&
         std::ranges::none_of(before, [](uint8_t it) { return it == kPopRbp || it == kLeave; });
}

}  // namespace profd
