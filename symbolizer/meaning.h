#pragma once

#include <optional>
#include <vector>

#include "symbolizer/address_space.h"
#include "symbolizer/jit/code_timeline.h"

namespace profd {

// What an address meant at a time. If neither `generated` nor `native` is set, nothing names it.
struct Meaning {
  // The memory that held it. Null if none is known.
  const AddressSpace::Piece* piece = nullptr;
  // What a runtime says of it. This overrules the file, whose symbols a runtime's own code lacks.
  std::optional<Ownership> generated;
  // What the mapped file says of it. The region's range is in the process's addresses.
  std::optional<NativeRegion> native;
  std::vector<SourceFrame> frames;
  // It means the same at all later times before this one.
  MonoTime valid_until;

  // Whether it is a runtime's compiled code, named or not.
  bool is_managed() const {
    return generated || (piece != nullptr && piece->mapping->holds_generated_code());
  }
};

// The result points into `space`.
Meaning MeaningOf(VirtualAddress address, MonoTime time, const AddressSpace& space,
                  const CodeTimeline& code);

}  // namespace profd
