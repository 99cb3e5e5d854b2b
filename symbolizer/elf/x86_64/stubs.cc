#include "symbolizer/elf/x86_64/stubs.h"

#include <algorithm>
#include <initializer_list>

namespace profd {
namespace {

// Steps through the few instructions that stubs are made of.
class Matcher {
 public:
  Matcher(Bytes code, uint64_t address) : rest_(code), address_(address) {}

  bool Skip(std::initializer_list<uint8_t> bytes) {
    if (rest_.size() < bytes.size() || !std::ranges::equal(bytes, rest_.first(bytes.size()))) {
      return false;
    }
    Advance(bytes.size());
    return true;
  }

  // The operand of an instruction that starts with `opcode`.
  template <typename T = int32_t>
  std::optional<T> Operand(std::initializer_list<uint8_t> opcode) {
    if (rest_.size() < opcode.size() + sizeof(T) || !Skip(opcode)) return std::nullopt;
    const auto operand = ByteReader(rest_).Read<T>();
    Advance(sizeof(operand));
    return operand;
  }

  // The same, for an operand that is relative to the next instruction.
  template <typename T = int32_t>
  std::optional<uint64_t> Relative(std::initializer_list<uint8_t> opcode) {
    const std::optional<T> distance = Operand<T>(opcode);
    return distance ? std::optional(address_ + *distance) : std::nullopt;
  }

  void SkipEndbr64() { Skip({0xf3, 0x0f, 0x1e, 0xfa}); }

  // [bnd] jmp *slot(%rip)
  std::optional<uint64_t> JumpThroughSlot() {
    Skip({0xf2});
    return Relative({0xff, 0x25});
  }

 private:
  void Advance(size_t size) {
    rest_ = rest_.subspan(size);
    address_ += size;
  }

  Bytes rest_;
  uint64_t address_;
};

}  // namespace

size_t PltEntrySize(Bytes section) {
  constexpr size_t kShort = 8;
  constexpr size_t kLong = 16;
  if (section.size() < kLong) return kShort;
  const bool has_two_jumps = Matcher(section, 0).JumpThroughSlot() &&
                             Matcher(section.subspan(kShort), 0).JumpThroughSlot();
  return has_two_jumps ? kShort : kLong;
}

StubTarget DecodePltEntry(Bytes entry, uint64_t address) {
  Matcher code(entry, address);
  code.SkipEndbr64();
  // push $index: the lazy half of an entry whose jump is in .plt.sec.
  if (const std::optional<int32_t> index = code.Operand({0x68}))
    return {.relocation_index = *index};
  // mov $index, %r11d: mold's way to pass the same.
  code.Operand({0x41, 0xbb});
  return {.slot = code.JumpThroughSlot()};
}

std::optional<uint64_t> TrampolineTarget(Bytes function, uint64_t address) {
  Matcher code(function, address);
  code.SkipEndbr64();
  // push %rbp; mov %rsp, %rbp; pop %rbp
  code.Skip({0x55, 0x48, 0x89, 0xe5, 0x5d});
  // jmp, with a distance of one byte or of four.
  if (const std::optional<uint64_t> target = code.Relative<int8_t>({0xeb})) return target;
  return code.Relative({0xe9});
}

}  // namespace profd
