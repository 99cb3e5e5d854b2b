#pragma once

#include <optional>

#include "base/byte_reader.h"

namespace profd {

// What a PLT entry says about the function that it leads to. The header entry says nothing.
struct StubTarget {
  // The address of the GOT slot that it jumps through.
  std::optional<uint64_t> slot;
  // The position in .rela.plt that it hands to the lazy binder.
  std::optional<uint32_t> relocation_index;
};

// Linkers do not agree on recording this in the section header, so it is read from the code.
size_t PltEntrySize(Bytes section);

StubTarget DecodePltEntry(Bytes entry, uint64_t address);

constexpr size_t kMaxTrampolineSize = 16;

// Where a function jumps to, if that is all it does.
std::optional<uint64_t> TrampolineTarget(Bytes function, uint64_t address);

}  // namespace profd
