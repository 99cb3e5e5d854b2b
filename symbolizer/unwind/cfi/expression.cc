#include "symbolizer/unwind/cfi/expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

constexpr int kMaxSteps = 256;

// For the operations from DW_OP_const1u to DW_OP_consts.
uint64_t ReadConstant(uint8_t code, ByteReader& reader) {
  switch (code) {
    case DW_OP_const1u:
      return reader.Read<uint8_t>();
    case DW_OP_const1s:
      return static_cast<int64_t>(reader.Read<int8_t>());
    case DW_OP_const2u:
      return reader.Read<uint16_t>();
    case DW_OP_const2s:
      return reader.Read<int16_t>();
    case DW_OP_const4u:
      return reader.Read<uint32_t>();
    case DW_OP_const4s:
      return reader.Read<int32_t>();
    case DW_OP_constu:
      return ReadUleb128(reader);
    case DW_OP_consts:
      return ReadSleb128(reader);
    default:
      return reader.Read<uint64_t>();
  }
}

// Empty if `code` is not a binary operation, or is undefined for these operands.
std::optional<uint64_t> Binary(uint8_t code, uint64_t left, uint64_t right) {
  const auto signed_left = static_cast<int64_t>(left);
  const auto signed_right = static_cast<int64_t>(right);
  switch (code) {
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : static_cast<uint64_t>(signed_left / signed_right);
    case DW_OP_mod:
      return right == 0 ? std::nullopt : std::optional(left % right);
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_shra:
      return signed_left >> std::min<uint64_t>(right, 63);
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return signed_left < signed_right;
    case DW_OP_le:
      return signed_left <= signed_right;
    case DW_OP_gt:
      return signed_left > signed_right;
    case DW_OP_ge:
      return signed_left >= signed_right;
    default:
      return std::nullopt;
  }
}

// Any fault clears `ok_`, or the reader's own flag, and the operation then goes on with zeros.
class Machine {
 public:
  Machine(Bytes expression, const Frame& frame, std::optional<uint64_t> cfa)
      : expression_(expression), reader_(expression), frame_(frame), cfa_(cfa) {}

  Evaluation Run() {
    if (cfa_) Push(*cfa_);
    for (int steps = 0; ok_ && reader_.remaining() > 0; ++steps) {
      if (steps == kMaxSteps) return {};
      Apply(reader_.Read<uint8_t>());
    }
    const uint64_t result = Pop();
    return {ok_ && reader_.ok() ? std::optional(result) : std::nullopt, left_the_copy_};
  }

 private:
  void Apply(uint8_t code) {
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return Push(code - DW_OP_lit0);
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return Push(ReadConstant(code, reader_));
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31) return PushRegister(code - DW_OP_breg0);
    switch (code) {
      case DW_OP_bregx:
        return PushRegister(ReadUleb128(reader_));
      case DW_OP_call_frame_cfa:
        return Push(Require(cfa_));
      case DW_OP_skip:
      case DW_OP_bra:
        return Branch(code == DW_OP_skip || Pop() != 0);
      case DW_OP_plus_uconst:
        return Push(Pop() + ReadUleb128(reader_));
      case DW_OP_deref:
        return Push(Load(sizeof(uint64_t)));
      case DW_OP_deref_size:
        return Push(Load(reader_.Read<uint8_t>()));
      case DW_OP_neg:
        return Push(-Pop());
      case DW_OP_not:
        return Push(~Pop());
      case DW_OP_dup:
        return Push(Pick(0));
      case DW_OP_over:
        return Push(Pick(1));
      case DW_OP_pick:
        return Push(Pick(reader_.Read<uint8_t>()));
      case DW_OP_drop:
        Pop();
        return;
      case DW_OP_swap:
        return SinkTop(2);
      case DW_OP_rot:
        return SinkTop(3);
      case DW_OP_nop:
        return;
      default:
        const uint64_t right = Pop();
        return Push(Require(Binary(code, Pop(), right)));
    }
  }

  void PushRegister(uint64_t name) { Push(Require(frame_.Get(name)) + ReadSleb128(reader_)); }

  void Branch(bool is_taken) {
    const auto distance = reader_.Read<int16_t>();
    if (!is_taken || !reader_.ok()) return;
    const size_t target = expression_.size() - reader_.remaining() + distance;
    reader_ = ByteReader(expression_);
    reader_.Take(target);
  }

  uint64_t Require(std::optional<uint64_t> value) {
    ok_ = ok_ && value.has_value();
    return value.value_or(0);
  }

  uint64_t Load(uint64_t bytes) {
    const std::optional<uint64_t> word = frame_.Load(Pop());
    left_the_copy_ = ok_ && !word;
    return Require(word) & (bytes >= 8 ? UINT64_MAX : (uint64_t{1} << 8 * bytes) - 1);
  }

  void Push(uint64_t value) {
    ok_ = ok_ && size_ < stack_.size();
    if (ok_) stack_[size_++] = value;
  }

  uint64_t Pick(uint64_t depth) {
    ok_ = ok_ && depth < size_;
    return ok_ ? stack_[size_ - 1 - depth] : 0;
  }

  uint64_t Pop() {
    const uint64_t top = Pick(0);
    if (ok_) --size_;
    return top;
  }

  // Moves the top entry to the bottom of the top `count`.
  void SinkTop(size_t count) {
    Pick(count - 1);
    const auto end = stack_.begin() + size_;
    if (ok_) std::rotate(end - count, end - 1, end);
  }

  Bytes expression_;
  ByteReader reader_;
  const Frame& frame_;
  std::optional<uint64_t> cfa_;
  std::array<uint64_t, 32> stack_{};
  size_t size_ = 0;
  bool ok_ = true;
  bool left_the_copy_ = false;
};

}  // namespace

Evaluation Evaluate(Bytes expression, const Frame& frame, std::optional<uint64_t> cfa) {
  return Machine(expression, frame, cfa).Run();
}

}  // namespace profd
