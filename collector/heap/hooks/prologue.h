#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "arch/machine.h"
#include "base/address.h"
#include "base/byte_reader.h"
#include "base/status.h"

namespace profd {

struct FunctionCode {
  VirtualAddress address = 0;
  uint64_t size = 0;
  // The function, and what follows it up to a multiple of 16.
  Bytes bytes;
  // The calls that need not reach the hook, by their first argument: those that do nothing.
  enum Ignored : uint8_t { kNone, kNull, kNegative } ignored = kNone;
  // The code before the function, from the start of an instruction. May be empty.
  Bytes preceding;
};

// Where a function can be diverted. One instruction on the straight path from the entry becomes a
// jump, so a thread runs either the old instruction or the new one, wherever it is at the time.
// Offsets are from the function's entry.
struct PatchSite {
  uint64_t offset = 0;
  // The hook runs the code from the entry up to here, and then jumps back.
  uint64_t resume = 0;
  // If the instruction is too short for a long jump: the filler beside the function that holds it.
  std::optional<int64_t> padding;
  // Takes the registers and stack at `offset` back to what they were at the entry.
  std::vector<uint8_t> undo;
};

// A site at which a change of one byte makes the jump. The other four are the code's own, and so
// they decide where it lands.
struct OneByteSite {
  PatchSite site;
  // The site's offset, or the one after its instruction's prefix.
  uint64_t jump_offset = 0;
  std::array<uint8_t, kJumpSize> jump{};
  VirtualAddress landing = 0;
};

// The best first. Nothing may ever change the bytes of `jump`, but the one.
std::vector<OneByteSite> FindOneByteSites(const FunctionCode& function);

// How many of the last bytes of `code` are filler that is never run.
uint64_t DeadPadding(Bytes code);

// For a jump that can land anywhere, and is written while no thread can run. The error is a clause
// that says what stands in the way.
absl::StatusOr<PatchSite> FindPatchSite(const FunctionCode& function);

// The same for functions in order of address, of which no two get the same padding.
std::vector<absl::StatusOr<PatchSite>> FindPatchSites(std::span<const FunctionCode> functions);

// For a function that no thread is in or can enter, where the jump may cover several instructions.
absl::StatusOr<PatchSite> FindParkedSite(const FunctionCode& function);

}  // namespace profd
