#include "symbolizer/elf/dwarf/reader/line_rows.h"

#include <dwarf.h>

#include "symbolizer/elf/parsing/leb128.h"

namespace profd {

// The state machine of DWARF 5, section 6.2, with only the registers that a profile shows.
class LineRows::Machine {
 public:
  Machine(const LineHeader& header, Bytes program, AddressRange code, ParseBudget& budget)
      : header_(header), reader_(program), code_(code), budget_(budget) {}

  std::optional<LineRows> Run() {
    const size_t first_special = header_.operand_counts.size() + 1;
    while (reader_.remaining() > 0 && !is_corrupt_) {
      const auto opcode = reader_.Read<uint8_t>();
      if (opcode >= first_special) {
        const uint32_t step = opcode - first_special;
        Advance(step / header_.line_range);
        line_ += header_.line_base + step % header_.line_range;
        EmitRow();
      } else if (opcode == 0) {
        RunExtended();
      } else {
        RunStandard(opcode, first_special);
      }
    }
    if (!reader_.ok() || is_corrupt_ || start_ || !budget_.Take(bytes())) return std::nullopt;
    LineRows result;
    result.rows_.assign(rows_.begin(), rows_.end());
    result.sequences_ = RangeMap<Sequence>(sequences_);
    return result;
  }

 private:
  void RunStandard(uint8_t opcode, size_t first_special) {
    switch (opcode) {
      case DW_LNS_copy:
        EmitRow();
        break;
      case DW_LNS_advance_pc:
        Advance(ReadUleb128(reader_));
        break;
      case DW_LNS_advance_line:
        line_ += static_cast<uint32_t>(ReadSleb128(reader_));
        break;
      case DW_LNS_set_file:
        file_ = ReadUleb128(reader_);
        break;
      case DW_LNS_const_add_pc:
        Advance((255 - first_special) / header_.line_range);
        break;
      case DW_LNS_fixed_advance_pc:
        address_ += reader_.Read<uint16_t>();
        break;
      default:
        for (int i = 0; i < header_.operand_counts[opcode - 1]; ++i) ReadUleb128(reader_);
    }
  }

  void RunExtended() {
    ByteReader instruction(reader_.Take(ReadUleb128(reader_)));
    const auto opcode = instruction.Read<uint8_t>();
    if (opcode == DW_LNE_set_address) address_ = instruction.Read<uint64_t>();
    if (opcode == DW_LNE_end_sequence) EndSequence();
  }

  void Advance(uint64_t instructions) { address_ += instructions * header_.min_instruction_length; }

  uint64_t bytes() const {
    return rows_.size() * sizeof(Row) + sequences_.size() * sizeof(sequences_[0]);
  }

  // The lists may be twice as long as they are full, and are copied at the end.
  bool HasRoom() {
    is_corrupt_ |= !budget_.HasRoomFor(3 * bytes());
    return !is_corrupt_;
  }

  void EmitRow() {
    if (!start_) start_ = address_;
    if (!code_.Contains(*start_)) return;
    const Row row{static_cast<uint32_t>(address_ - *start_), file_, line_};
    if (rows_.size() > first_row_) {
      is_corrupt_ |= row.offset < rows_.back().offset;
      // Of several rows for one address, the last describes the instruction there.
      if (row.offset == rows_.back().offset) rows_.pop_back();
    }
    const bool repeats =
        rows_.size() > first_row_ && rows_.back().line == line_ && rows_.back().file == file_;
    if (!repeats && HasRoom()) rows_.push_back(row);
  }

  void EndSequence() {
    if (rows_.size() > first_row_ && HasRoom()) {
      sequences_.push_back({{*start_, address_}, {*start_, first_row_, rows_.size()}});
    }
    first_row_ = rows_.size();
    start_.reset();
    address_ = 0;
    file_ = 1;
    line_ = 1;
  }

  const LineHeader& header_;
  ByteReader reader_;
  AddressRange code_;
  ParseBudget& budget_;
  uint64_t address_ = 0;
  uint32_t file_ = 1;
  uint32_t line_ = 1;
  // Of the current sequence.
  std::optional<uint64_t> start_;
  size_t first_row_ = 0;
  bool is_corrupt_ = false;
  std::vector<Row> rows_;
  std::vector<RangeMap<Sequence>::Entry> sequences_;
};

std::optional<LineRows> LineRows::Read(DwarfImage& image, const LineHeader& header,
                                       AddressRange code) {
  const Bytes program =
      image.Load(DwarfSection::kLine, header.program.start, header.program.size());
  if (program.size() != header.program.size()) return std::nullopt;
  return Machine(header, program, code, image.budget()).Run();
}

const LineRows::Row* LineRows::Find(uint64_t address) const {
  const auto* entry = sequences_.Find(address);
  if (entry == nullptr) return nullptr;
  const Sequence& sequence = entry->value;
  const std::span rows = std::span(rows_).first(sequence.end_row).subspan(sequence.first_row);
  // The first row's offset is 0, so there is always one before.
  return &std::ranges::upper_bound(rows, address - sequence.start, {}, &Row::offset)[-1];
}

}  // namespace profd
