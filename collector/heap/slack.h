#pragma once

#include <vector>

#include "base/address.h"
#include "collector/heap/loaded_program.h"

namespace profd {

// Bytes to write into a target, and what its file has there.
struct Edit {
  VirtualAddress address = 0;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> original;

  AddressRange range() const { return {address, address + bytes.size()}; }
};

// Mapped memory that belongs to no segment: the rest of each segment's first and last page. It is
// the only room there is until the target itself makes a system call.
class Slack {
 public:
  struct Gap {
    AddressRange range;
    const LoadedModule* module = nullptr;
    bool executable = false;
    bool writable = false;

    // These use up the gap's start, or its end.
    Edit Fill(std::vector<uint8_t> bytes);
    Edit FillEnd(std::vector<uint8_t> bytes);
  };

  explicit Slack(const LoadedProgram& program);

  // Adds filler between functions, in pieces that hold one far jump each.
  void AddFunctionPadding(const LoadedProgram& program);

  std::vector<Gap>& gaps() { return gaps_; }

  // The first gap with `size` bytes from a multiple of 16 on, which then starts there. Or null.
  Gap* FindAligned(uint64_t size, bool executable);

 private:
  void Add(const LoadedProgram& program, Gap gap);

  std::vector<Gap> gaps_;
};

}  // namespace profd
