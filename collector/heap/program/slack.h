#pragma once

#include <vector>

#include "base/address.h"
#include "collector/heap/program/loaded_program.h"

namespace profd {

// Executable memory that belongs to no segment: the rest of a code segment's first or last page. It
// is the only room there is until the target itself makes a system call.
struct SlackPiece {
  VirtualAddress address = 0;
  // As they were when the file was mapped.
  std::vector<uint8_t> bytes;

  AddressRange range() const { return {address, address + bytes.size()}; }
};

std::vector<SlackPiece> FindSlack(const LoadedProgram& program);

}  // namespace profd
