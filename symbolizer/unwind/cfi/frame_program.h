#pragma once

#include <array>
#include <functional>

#include "arch/registers.h"
#include "symbolizer/elf/frames/frame_entry.h"

namespace profd {

// One row of an unwind table, as DWARF 5 section 6.4.1 describes it. It points into its entry.
struct FrameRow {
  enum class Kind : uint8_t {
    kUnspecified,
    kUndefined,
    kSameValue,
    // The caller's value is saved at CFA + `number`, or is that sum.
    kOffset,
    kValueOffset,
    // It is in register `number`.
    kRegister,
    // It is saved at the address that the expression gives, or is that result.
    kExpression,
    kValueExpression,
  };

  struct Place {
    Kind kind = Kind::kUnspecified;
    uint8_t expression_size = 0;
    union {
      int64_t number = 0;
      const uint8_t* expression_start;
    };

    // An undefined register is taken to be so too: only a thread's first frame has any.
    bool is_unchanged() const { return kind <= Kind::kSameValue; }
    Bytes expression() const { return {expression_start, expression_size}; }
  };

  // Of kind kRegister, to which `cfa_offset` is added, or of kind kValueExpression.
  Place cfa;
  int64_t cfa_offset = 0;
  std::array<Place, kRegisterCount> registers;
};

// Gets a row, with the address at which it ends.
using RowVisitor = std::function<void(const FrameRow&, FileAddress)>;

// Runs an entry's untrusted instructions up to the row that holds `address`, and leaves that in
// `row`, which starts empty. `on_row_end` gets each earlier row. False if they make no sense.
bool RunFrameProgram(const FrameEntry& entry, FileAddress address, FrameRow& row,
                     const RowVisitor& on_row_end = nullptr);

}  // namespace profd
