#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "arch/frame_scan.h"
#include "arch/function_bounds.h"
#include "arch/x86_64/cached_decoder.h"

namespace profd {
namespace {

constexpr uint64_t kLongestFunction = 128 * 1024;

// Empty if the instruction moves the stack pointer by an amount that only shows at run time.
std::optional<int64_t> DepthAfter(const InstructionSummary& instruction, int64_t depth) {
  const ZydisMnemonic mnemonic = instruction.mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
    return depth + kStackWord;
  if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) return depth - kStackWord;
  if (!instruction.Writes(ZYDIS_REGISTER_RSP)) return depth;
  if (const auto offset = instruction.CopiesFrom(ZYDIS_REGISTER_RBP)) return -*offset;
  if (const auto change = instruction.AddsTo(ZYDIS_REGISTER_RSP)) return depth - *change;
  return std::nullopt;
}

// A place in a function that keeps no frame pointer. Depths count from its return address.
struct Place {
  uint64_t pc = 0;
  int64_t depth = 0;
  // Where it has pushed the caller's frame pointer, or 0.
  int64_t saved_fp = 0;
};

// A frame is a multiple of 16 bytes whenever it calls.
bool IsAligned(const Place& place) { return place.depth % kStackAlignment == kStackWord; }

// Moves past the instruction. False if no such function could run it there.
bool Advance(const InstructionSummary& instruction, Place& place) {
  constexpr int64_t kDeepestSave = 64;
  const ZydisInstructionCategory category = instruction.category;
  const bool uses_fp = instruction.first.general == kRbp || instruction.second.general == kRbp ||
                       instruction.first.IsMemoryAt(ZYDIS_REGISTER_RBP) ||
                       instruction.second.IsMemoryAt(ZYDIS_REGISTER_RBP);
  const bool links_frame = instruction.Writes(ZYDIS_REGISTER_RBP) &&
                           instruction.CopiesFrom(ZYDIS_REGISTER_RSP) &&
                           place.depth == place.saved_fp;
  place.pc += instruction.length;
  place.depth = DepthAfter(instruction, place.depth).value_or(-1);
  if (uses_fp && place.saved_fp == 0) {
    if (category != ZYDIS_CATEGORY_PUSH || place.depth > kDeepestSave) return false;
    place.saved_fp = place.depth;
  }
  if (place.depth < place.saved_fp) place.saved_fp = 0;
  return place.depth >= 0 && !links_frame && category != ZYDIS_CATEGORY_RET &&
         (category != ZYDIS_CATEGORY_CALL || IsAligned(place));
}

// Follows the branches inside `bounds` from their start to `pc`, for at most `budget` instructions.
std::optional<Place> FindWay(CachedDecoder& decoder, AddressRange bounds, uint64_t pc,
                             int& budget) {
  std::vector<Place> open = {{.pc = bounds.start}};
  absl::flat_hash_set<uint64_t> seen;
  while (!open.empty() && budget-- > 0) {
    Place place = open.back();
    open.pop_back();
    if (place.pc == pc) return place;
    InstructionSummary instruction;
    if (!bounds.Contains(place.pc) || !seen.insert(place.pc).second ||
        !decoder.Decode(place.pc, instruction) || !Advance(instruction, place)) {
      continue;
    }
    const bool jumps = instruction.category == ZYDIS_CATEGORY_UNCOND_BR;
    const std::optional<int64_t> distance = instruction.first.immediate();
    if (distance && (jumps || instruction.category == ZYDIS_CATEGORY_COND_BR)) {
      open.emplace_back(place).pc += *distance;
    }
    if (!jumps) open.push_back(place);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Rule> RuleFromPrologue(const MemoryReader& code, uint64_t pc) {
  constexpr uint64_t kReach = 6144;
  constexpr int kMaxGuesses = 24;
  int budget = 3000;
  std::vector<uint8_t> before(std::min(pc, kReach));
  const uint64_t first = pc - before.size();
  if (code.Read(first, before) != before.size()) return std::nullopt;
  const std::vector<uint32_t> starts = LikelyFunctionStarts(before);
  CachedDecoder decoder(code);
  // The first is only where the read began.
  for (const uint32_t start :
       starts | std::views::drop(1) | std::views::reverse | std::views::take(kMaxGuesses)) {
    const std::optional<Place> place = FindWay(decoder, {first + start, pc + kReach}, pc, budget);
    if (!place || !IsAligned(*place) || !std::in_range<int32_t>(place->depth + kStackWord))
      continue;
    Rule rule{.kind = Rule::Kind::kScannedIfPlausible,
              .offset = static_cast<int32_t>(place->depth + kStackWord)};
    if (place->saved_fp != 0) {
      rule.saved[kSavedFramePointer] = static_cast<int8_t>(-place->saved_fp / kStackWord - 1);
    }
    return rule;
  }
  return std::nullopt;
}

// One pass in the order of the addresses. A compiler gives each instruction one depth, however it
// is reached, so a branch hands its depth to its target.
std::optional<int32_t> DepthBelowFramePointer(const MemoryReader& code, uint64_t start,
                                              uint64_t pc) {
  if (pc - start > kLongestFunction) return std::nullopt;
  CachedDecoder decoder(code);
  absl::flat_hash_map<uint64_t, int64_t> depths;
  // For code that only a jump table, an exception or a later branch leads to.
  std::optional<int64_t> body_depth;
  int64_t depth = 0;
  uint64_t at = start;
  while (at < pc) {
    depth = depths.try_emplace(at, depth).first->second;
    InstructionSummary instruction;
    if (!decoder.Decode(at, instruction)) return std::nullopt;
    at += instruction.length;
    const std::optional<int64_t> after = DepthAfter(instruction, depth);
    if (!after) return std::nullopt;
    depth = *after;

    const ZydisInstructionCategory category = instruction.category;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) {
      if (!body_depth) body_depth = depth;
      // A loop that deepens the frame, as one that probes a large frame does.
      const std::optional<int64_t> distance = instruction.first.immediate();
      if (distance && depth >= 0 && at + *distance >= start &&
          depths.try_emplace(at + *distance, depth).first->second != depth && *distance < 0) {
        return std::nullopt;
      }
    }
    if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET) {
      depth = body_depth.value_or(-1);
    }
  }
  if (at != pc || depth < 0 || !std::in_range<int32_t>(depth)) return std::nullopt;
  return static_cast<int32_t>(depth);
}

}  // namespace profd
