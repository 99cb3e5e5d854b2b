#include "symbolizer/leaf/leaf_check.h"

#include <algorithm>

#include "arch/frame_code.h"
#include "arch/frame_scan.h"
#include "base/io/io_deadline.h"

namespace profd {
namespace {

constexpr size_t kMaxAddresses = 14'000;

bool IsGenerated(CodeLayout& layout, VirtualAddress address) {
  const std::optional<CodeSpan> span = layout.SpanAt(address);
  return span && span->is_generated();
}

// Where the return address is in a prologue or an epilogue. 0 if that is outside the copy.
VirtualAddress WordAboveFrame(const Frame& leaf) {
  const std::optional<uint64_t> top = leaf.Load(leaf.sp());
  return (top == leaf.Get(kFramePointer) ? leaf.Load(leaf.sp() + kStackWord) : top).value_or(0);
}

// What precedes it cannot be read at the start of a mapping, or once the process has gone.
bool MayFollowCall(const MemoryReader& memory, VirtualAddress address) {
  std::array<uint8_t, kStackWord> before{};
  return FollowsCall(memory, address) || memory.Read(address - kStackWord, before) < kStackWord;
}

// If `on_top` were the leaf's return address, the frame would be that of the function which holds
// it. The call that made the frame tells where that function starts, and the leaf lies outside it.
bool IsLeftOver(VirtualAddress on_top, VirtualAddress pc, const MemoryReader& memory,
                VirtualAddress frames_return_address) {
  constexpr uint64_t kLargestFunction = uint64_t{256} * 1024;
  const std::optional<VirtualAddress> start = DirectCallTarget(memory, frames_return_address);
  return start && pc - *start < kLargestFunction && (on_top < *start || on_top > pc);
}

bool WasReplaced(const GeneratedCode& code, VirtualAddress pc) {
  if (code.published == nullptr) return false;
  const Ownership owner = code.published->RecordedOwnerAt(pc, code.time);
  return owner.dead || owner.kind == Ownership::Kind::kReused;
}

}  // namespace

LeafCheck::SeenCode& LeafCheck::Look(const GeneratedCode& code, VirtualAddress pc) {
  if (seen_.size() >= kMaxAddresses) seen_.clear();
  SeenCode& seen = seen_[{code.program, pc}];
  if (seen.batch == batch_) return seen;
  SeenCode fresh{.batch = batch_};
  const bool was_read = code.memory.Read(pc, fresh.bytes) > 0;
  if (!was_read || seen.batch == 0 || fresh.bytes != seen.bytes) return seen = fresh;
  seen.batch = batch_;
  seen.is_confirmed = true;
  return seen;
}

// The scan takes an indirect jump for a tail call. With the frame still there, it is a jump table,
// and the return address on top of the stack is left over from an earlier call.
bool LeafCheck::JumpsWithinFrame(const GeneratedCode& code, VirtualAddress pc) {
  if (code.published == nullptr) return false;
  std::optional<bool>& known = Look(code, pc).jumps_within_frame;
  if (known) return *known;
  const Ownership owner = code.published->RecordedOwnerAt(pc, code.time);
  if (owner.kind != Ownership::Kind::kOwned) return false;
  const Rule guess = AfterPushing(0, Rule::Kind::kScannedIfPlausible);
  // The function's start comes second, since reading it takes another call into the process.
  known = ScanForRule(code.memory, pc, FrameSite::kInterrupted) == guess &&
          HasFrameAt(code.memory, owner.code->range.start, pc);
  return *known;
}

// The stack alone suggests a caller: a return address on top if there is one, and otherwise the one
// above the frame pointer. Only instructions that were there at the time may overrule that.
bool LeafCheck::IsCallerSound(const Subject& walk) {
  const Frame leaf(walk.state);
  const VirtualAddress pc = leaf.pc();
  if (!IsGenerated(walk.layout, pc)) return true;
  const VirtualAddress on_top = WordAboveFrame(leaf);
  const bool is_framed =
      leaf.Load(walk.state.registers[kFramePointer] + kStackWord) == walk.return_address;
  if (on_top == walk.return_address) return is_framed || !JumpsWithinFrame(walk.code, pc);
  if (!walk.layout.SpanAt(on_top - 1)) return is_framed || !WasReplaced(walk.code, pc);
  // The record of a replacement may have yet to be read.
  const bool is_certain =
      Look(walk.code, pc).is_confirmed ||
      (is_framed && IsLeftOver(on_top, pc, walk.code.memory, walk.return_address));
  if (is_certain && !WasReplaced(walk.code, pc)) return true;
  return !MayFollowCall(walk.code.memory, on_top) && (is_framed || !WasReplaced(walk.code, pc));
}

std::optional<VirtualAddress> LeafCheck::SkippedReturnAddress(const Subject& walk) {
  const Frame leaf(walk.state);
  const VirtualAddress top = leaf.Load(leaf.sp()).value_or(0);
  const bool is_second = leaf.Load(leaf.sp() + kStackWord) == walk.return_address;
  if (is_second && top != walk.return_address && IsGenerated(walk.layout, top - 1)) {
    return FollowsCall(walk.code.memory, top) ? std::optional(top) : std::nullopt;
  }
  if (WordAboveFrame(leaf) != walk.return_address) return std::nullopt;

  if (popped_.size() >= kMaxAddresses) popped_.clear();
  const Place place(walk.code.program, leaf.pc());
  auto known = popped_.find(place);
  if (known == popped_.end()) {
    // Reading code takes a call into the process, so there must be a sign that it is worth it.
    const auto holds_code = [&](Register it) {
      return IsGenerated(walk.layout, walk.state.registers[it] - 1);
    };
    if (std::ranges::none_of(kReturnAddressHolders, holds_code)) return std::nullopt;
    const StallWatch watch;
    const std::optional<Register> holder = PoppedReturnAddress(walk.code.memory, leaf.pc());
    if (watch.stalled()) return std::nullopt;
    known = popped_.emplace(place, holder).first;
  }
  if (!known->second) return std::nullopt;
  const VirtualAddress held = walk.state.registers[*known->second];
  return IsGenerated(walk.layout, held - 1) ? std::optional(held) : std::nullopt;
}

}  // namespace profd
