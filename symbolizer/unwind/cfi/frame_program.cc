#include "symbolizer/unwind/cfi/frame_program.h"

#include <absl/container/inlined_vector.h>
#include <dwarf.h>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {
namespace {

using Kind = FrameRow::Kind;
using Place = FrameRow::Place;

constexpr uint8_t kOperandBits = 0x3f;
constexpr size_t kMaxRememberedRows = 32;
// The longest real ones, in hand-written cryptography, are a third of this.
constexpr size_t kLongestExpression = 64;

// Any fault clears `ok_`, or the reader's own flag.
class Program {
 public:
  Program(const FrameEntry& entry, FrameRow& row)
      : common_(*entry.common), location_(entry.code.start), row_(row) {}

  bool Run(Bytes instructions, FileAddress until, const RowVisitor& on_row_end) {
    for (reader_ = ByteReader(instructions); ok_ && reader_.remaining() > 0;) {
      const uint64_t advance = Execute(reader_.Read<uint8_t>()) * common_.code_alignment;
      if (advance == 0) continue;
      if (advance > until.value - location_) break;
      location_ += advance;
      if (on_row_end) on_row_end(row_, FileAddress{location_});
    }
    return ok_ && reader_.ok();
  }

  void KeepAsInitial() { initial_ = row_.registers; }

 private:
  // Returns how far it advances.
  uint64_t Execute(uint8_t code) {
    const uint8_t operand = code & kOperandBits;
    switch (code > kOperandBits ? code - operand : code) {
      case DW_CFA_advance_loc:
        return operand;
      case DW_CFA_advance_loc1:
        return reader_.Read<uint8_t>();
      case DW_CFA_advance_loc2:
        return reader_.Read<uint16_t>();
      case DW_CFA_advance_loc4:
        return reader_.Read<uint32_t>();
      case DW_CFA_def_cfa_offset:
        row_.cfa_offset = static_cast<int64_t>(Unsigned());
        break;
      case DW_CFA_offset:
        Set(operand, {.kind = Kind::kOffset, .number = Scaled(Unsigned())});
        break;
      case DW_CFA_restore:
        Restore(operand);
        break;
      case DW_CFA_remember_state:
        ok_ = remembered_.size() < kMaxRememberedRows;
        remembered_.push_back(row_);
        break;
      case DW_CFA_restore_state:
        ok_ = !remembered_.empty();
        if (!ok_) break;
        row_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_nop:
        break;
      default:
        if (!ExecuteOnCfa(code)) ExecuteOnRegister(code, Unsigned());
    }
    return 0;
  }

  bool ExecuteOnCfa(uint8_t code) {
    switch (code) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_register:
        row_.cfa = {.kind = Kind::kRegister, .number = static_cast<int64_t>(Unsigned())};
        if (code == DW_CFA_def_cfa) row_.cfa_offset = static_cast<int64_t>(Unsigned());
        if (code == DW_CFA_def_cfa_sf) row_.cfa_offset = Scaled(Signed());
        return true;
      case DW_CFA_def_cfa_offset_sf:
        row_.cfa_offset = Scaled(Signed());
        return true;
      case DW_CFA_def_cfa_expression:
        row_.cfa = ReadExpression(Kind::kValueExpression);
        return true;
      default:
        return false;
    }
  }

  void ExecuteOnRegister(uint8_t code, uint64_t name) {
    switch (code) {
      case DW_CFA_offset_extended:
        return Set(name, {.kind = Kind::kOffset, .number = Scaled(Unsigned())});
      case DW_CFA_offset_extended_sf:
        return Set(name, {.kind = Kind::kOffset, .number = Scaled(Signed())});
      case DW_CFA_GNU_negative_offset_extended:
        return Set(name, {.kind = Kind::kOffset, .number = Scaled(-Unsigned())});
      case DW_CFA_val_offset:
        return Set(name, {.kind = Kind::kValueOffset, .number = Scaled(Unsigned())});
      case DW_CFA_val_offset_sf:
        return Set(name, {.kind = Kind::kValueOffset, .number = Scaled(Signed())});
      case DW_CFA_register:
        return Set(name, {.kind = Kind::kRegister, .number = static_cast<int64_t>(Unsigned())});
      case DW_CFA_expression:
        return Set(name, ReadExpression(Kind::kExpression));
      case DW_CFA_val_expression:
        return Set(name, ReadExpression(Kind::kValueExpression));
      case DW_CFA_undefined:
        return Set(name, {.kind = Kind::kUndefined});
      case DW_CFA_same_value:
        return Set(name, {.kind = Kind::kSameValue});
      case DW_CFA_restore_extended:
        return Restore(name);
      // Its operand is a size, which only exceptions need.
      case DW_CFA_GNU_args_size:
        return;
      default:
        ok_ = false;
    }
  }

  uint64_t Unsigned() { return ReadUleb128(reader_); }
  uint64_t Signed() { return ReadSleb128(reader_); }
  int64_t Scaled(uint64_t factor) const {
    return static_cast<int64_t>(factor * common_.data_alignment);
  }

  Place ReadExpression(Kind kind) {
    const Bytes bytes = reader_.Take(Unsigned());
    ok_ = bytes.size() <= kLongestExpression;
    return {.kind = kind,
            .expression_size = static_cast<uint8_t>(bytes.size()),
            .expression_start = bytes.data()};
  }

  // No walk needs the vector registers, which come after those that are sampled.
  void Set(uint64_t name, const Place& place) {
    if (name < kRegisterCount) row_.registers[name] = place;
  }

  void Restore(uint64_t name) {
    if (name < kRegisterCount) row_.registers[name] = initial_[name];
  }

  const CommonEntry& common_;
  uint64_t location_;
  FrameRow& row_;
  std::array<Place, kRegisterCount> initial_;
  absl::InlinedVector<FrameRow, 2> remembered_;
  ByteReader reader_{{}};
  bool ok_ = true;
};

}  // namespace

bool RunFrameProgram(const FrameEntry& entry, FileAddress address, FrameRow& row,
                     const RowVisitor& on_row_end) {
  Program program(entry, row);
  if (!program.Run(entry.common->instructions, address, on_row_end)) return false;
  program.KeepAsInitial();
  return program.Run(entry.instructions, address, on_row_end);
}

}  // namespace profd
