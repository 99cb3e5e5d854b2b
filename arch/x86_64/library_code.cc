// The code of C libraries and of libgcc that their unwind tables leave out, or describe wrongly.

#include <array>
#include <string_view>

#include "arch/frame_scan.h"
#include "arch/x86_64/cached_decoder.h"

namespace profd {
namespace {

template <size_t kSize>
bool HoldsAt(const MemoryReader& code, uint64_t address, const std::array<uint8_t, kSize>& wanted) {
  std::array<uint8_t, kSize> bytes{};
  return code.Read(address, bytes) == kSize && bytes == wanted;
}

}  // namespace

bool ReturnsFromSignal(const MemoryReader& code, uint64_t address) {
  // mov rax, SYS_rt_sigreturn; syscall
  constexpr std::array<uint8_t, 9> kCall = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
  return HoldsAt(code, address, kCall);
}

bool StartsProcess(const MemoryReader& code, uint64_t address) {
  std::array<uint8_t, 8> bytes{};
  std::string_view start(reinterpret_cast<const char*>(bytes.data()), code.Read(address, bytes));
  if (constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa"; start.starts_with(kEndBranch)) {
    start.remove_prefix(kEndBranch.size());
  }
  return start.starts_with("\x48\x89\xe7") ||  // mov rdi, rsp
         start.starts_with("\x31\xed") ||      // xor ebp, ebp
         start.starts_with("\x48\x31\xed");    // xor rbp, rbp
}

bool EndsThread(const MemoryReader& code, uint64_t return_address) {
  // xor ebp, ebp; pop rdi; call r9
  constexpr std::array<uint8_t, 6> kCall = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1};
  return HoldsAt(code, return_address - kCall.size(), kCall);
}

// Until it has chosen, it tests the result of each call. From then on it makes its last calls
// unconditionally, and jumps to the handler.
bool IsInstallingHandler(const MemoryReader& code, uint64_t pc) {
  constexpr int kMaxInstructions = 64;
  CachedDecoder decoder(code);
  InstructionSummary instruction;
  bool has_tested = false;
  for (int i = 0; i < kMaxInstructions && decoder.Decode(pc, instruction); ++i) {
    pc += instruction.length;
    const ZydisInstructionCategory category = instruction.category;
    if (category == ZYDIS_CATEGORY_RET || (category == ZYDIS_CATEGORY_CALL && has_tested)) break;
    has_tested |= category == ZYDIS_CATEGORY_COND_BR;
    if (instruction.Writes(ZYDIS_REGISTER_RSP) && instruction.second.Is(ZYDIS_REGISTER_RCX)) {
      return true;
    }
    if (category != ZYDIS_CATEGORY_UNCOND_BR) continue;
    const std::optional<int64_t> distance = instruction.first.immediate();
    if (!distance) return instruction.first.Is(ZYDIS_REGISTER_RCX);
    pc += *distance;
  }
  return false;
}

}  // namespace profd
