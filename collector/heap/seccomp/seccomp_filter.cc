#include "collector/heap/seccomp/seccomp_filter.h"

#include <array>
#include <cstring>
#include <optional>

#include "arch/machine.h"

namespace profd {
namespace {

std::optional<uint32_t> Calculate(uint16_t operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right == 0 ? std::nullopt : std::optional(left / right);
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << (right & 31);
    case BPF_RSH:
      return left >> (right & 31);
    case BPF_NEG:
      return -left;
    default:
      return std::nullopt;
  }
}

uint32_t JumpDistance(const sock_filter& jump, uint32_t left, uint32_t right) {
  const uint16_t test = BPF_OP(jump.code);
  if (test == BPF_JA) return jump.k;
  const bool holds = (test == BPF_JEQ && left == right) || (test == BPF_JGT && left > right) ||
                     (test == BPF_JGE && left >= right) ||
                     (test == BPF_JSET && (left & right) != 0);
  return holds ? jump.jt : jump.jf;
}

using Scratch = std::array<uint32_t, BPF_MEMWORDS>;

std::optional<uint32_t> Load(const sock_filter& load, const seccomp_data& call,
                             const Scratch& scratch) {
  const uint16_t mode = BPF_MODE(load.code);
  if (mode == BPF_IMM) return load.k;
  if (mode == BPF_LEN) return sizeof(call);
  if (mode == BPF_MEM) return scratch[load.k % BPF_MEMWORDS];
  uint32_t word = 0;
  if (mode != BPF_ABS || load.k > sizeof(call) - sizeof(word)) return std::nullopt;
  std::memcpy(&word, reinterpret_cast<const char*>(&call) + load.k, sizeof(word));
  return word;
}

}  // namespace

uint32_t RunSeccompFilter(const SeccompFilter& filter, const seccomp_data& call) {
  std::optional<uint32_t> a = 0;
  std::optional<uint32_t> x = 0;
  Scratch scratch{};
  for (uint64_t pc = 0; pc < filter.size() && a && x; ++pc) {
    const sock_filter& instruction = filter[pc];
    const uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? *x : instruction.k;
    switch (BPF_CLASS(instruction.code)) {
      case BPF_LD:
        a = Load(instruction, call, scratch);
        break;
      case BPF_LDX:
        x = Load(instruction, call, scratch);
        break;
      case BPF_ST:
        scratch[instruction.k % BPF_MEMWORDS] = *a;
        break;
      case BPF_STX:
        scratch[instruction.k % BPF_MEMWORDS] = *x;
        break;
      case BPF_ALU:
        a = Calculate(BPF_OP(instruction.code), *a, operand);
        break;
      case BPF_JMP:
        pc += JumpDistance(instruction, *a, operand);
        break;
      case BPF_RET:
        return BPF_RVAL(instruction.code) == BPF_A ? *a : instruction.k;
      default:
        BPF_MISCOP(instruction.code) == BPF_TAX ? x = a : a = x;
    }
  }
  return SECCOMP_RET_KILL_THREAD;
}

bool SeccompAllows(const SeccompFilter& filter, const SystemCall& call, VirtualAddress caller) {
  seccomp_data data{static_cast<int>(call.number), kSeccompArchitecture, caller};
  std::memcpy(data.args, call.arguments.data(), sizeof(data.args));
  const auto allows_with = [&](uint32_t descriptor) {
    if (call.file_argument) data.args[*call.file_argument] = descriptor;
    const uint32_t action = RunSeccompFilter(filter, data) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  };
  if (!call.file_argument) return allows_with(0);
  // The verdict can change only around a number that the filter compares with.
  constexpr uint32_t kHighestDescriptor = 1 << 20;
  for (const sock_filter& instruction : filter) {
    if (BPF_CLASS(instruction.code) != BPF_JMP || instruction.k > kHighestDescriptor) continue;
    if (!allows_with(instruction.k) || !allows_with(instruction.k + 1)) return false;
  }
  return allows_with(0) && allows_with(kHighestDescriptor);
}

}  // namespace profd
