#pragma once

#include <optional>
#include <variant>

#include "arch/unwind_rule.h"
#include "symbolizer/elf/frames/frame_table.h"
#include "symbolizer/unwind/cfi/general_rule.h"

namespace profd {

// Turns rows of a file's call frame information into rules. For one thread at a time.
class Cfi {
 public:
  // `file` must outlive it.
  explicit Cfi(const ObjectFile& file) : file_(&file), eh_frame_(file, FrameFormat::kEhFrame) {}
  // For the contents of an .eh_frame section that lies at `address`, without a file.
  Cfi(Bytes eh_frame, FileAddress address) : eh_frame_(eh_frame, address) {}

  // A rule of kind kNone if no entry covers the address. `may_enter_handler`, if given, is set for
  // a function that can leave by jumping to an exception handler.
  std::variant<Rule, GeneralRule> RowAt(FileAddress address, bool* may_enter_handler = nullptr);

  // For code that finds its frame through the frame pointer: the address just after the prologue
  // has set that.
  std::optional<FileAddress> WhereFramePointerIsSet(FileAddress address);

  size_t bytes_held() const {
    return eh_frame_.bytes_held() + (debug_frame_ ? debug_frame_->bytes_held() : 0);
  }

 private:
  std::optional<FrameEntry> EntryAt(FileAddress address);

  const ObjectFile* file_ = nullptr;
  FrameTable eh_frame_;
  // Read whole, when an address first needs it.
  std::optional<FrameTable> debug_frame_;
};

}  // namespace profd
