#include <absl/container/flat_hash_map.h>

#include <utility>

#include "symbolizer/unwind/instructions.h"
#include "symbolizer/unwind/x86_64/decoder.h"

namespace profd {
namespace {

using scan::Instruction;

constexpr uint64_t kLongestFunction = 128 * 1024;
constexpr int64_t kWord = 8;

// Empty if the instruction moves the stack pointer by an amount that only shows at run time.
std::optional<int64_t> DepthAfter(const Instruction& instruction, int64_t depth) {
  const ZydisMnemonic mnemonic = instruction.mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) return depth + kWord;
  if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) return depth - kWord;
  if (!instruction.Writes(ZYDIS_REGISTER_RSP)) return depth;
  if (const auto offset = instruction.CopiesFrom(ZYDIS_REGISTER_RBP)) return -*offset;
  if (const auto offset = instruction.CopiesFrom(ZYDIS_REGISTER_RSP)) return depth - *offset;
  const std::optional<int64_t> amount = instruction.second.immediate();
  if (amount && mnemonic == ZYDIS_MNEMONIC_SUB) return depth + *amount;
  if (amount && mnemonic == ZYDIS_MNEMONIC_ADD) return depth - *amount;
  return std::nullopt;
}

}  // namespace

// One pass in the order of the addresses. A compiler gives each instruction one depth, however it
// is reached, so a branch hands its depth to its target.
std::optional<int32_t> DepthBelowFramePointer(const MemoryReader& code, uint64_t start,
                                              uint64_t pc) {
  if (pc - start > kLongestFunction) return std::nullopt;
  scan::Decoder decoder(code);
  absl::flat_hash_map<uint64_t, int64_t> depths;
  // For code that only a jump table, an exception or a later branch leads to.
  std::optional<int64_t> body_depth;
  int64_t depth = 0;
  uint64_t at = start;
  while (at < pc) {
    depth = depths.try_emplace(at, depth).first->second;
    Instruction instruction;
    if (!decoder.Decode(at, instruction)) return std::nullopt;
    at += instruction.length;
    const std::optional<int64_t> after = DepthAfter(instruction, depth);
    if (!after) return std::nullopt;
    depth = *after;

    const ZydisInstructionCategory category = instruction.category;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
      if (!body_depth) body_depth = depth;
      // A loop that deepens the frame, as one that probes a large frame does.
      const std::optional<int64_t> distance = instruction.first.immediate();
      if (distance && depth >= 0 && at + *distance >= start &&
          depths.try_emplace(at + *distance, depth).first->second != depth && *distance < 0) {
        return std::nullopt;
      }
    }
    if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET) {
      depth = body_depth.value_or(-1);
    }
  }
  if (at != pc || depth < 0 || !std::in_range<int32_t>(depth)) return std::nullopt;
  return static_cast<int32_t>(depth);
}

}  // namespace profd
