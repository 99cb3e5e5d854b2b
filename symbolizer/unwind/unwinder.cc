#include "symbolizer/unwind/unwinder.h"

#include "symbolizer/unwind/instructions.h"

namespace profd {
namespace {

constexpr size_t kMostScannedAddresses = 50'000;

// No frame is taken to be larger: a value further up is not a frame pointer.
constexpr uint64_t kLargestFrame = uint64_t{8} << 20;

// The frame pointer has been set within this many bytes of a function's start.
constexpr uint64_t kLongestPrologue = 8;

constexpr Rule kFramePointerStep = [] {
  Rule rule{.kind = Rule::Kind::kFramePointer, .base = kFramePointer, .offset = 16};
  rule.saved[kSavedFramePointer] = -2;
  return rule;
}();

}  // namespace

// The state of one walk. A step returns nothing if it reached the caller, or why the walk ends.
class Unwinder::Walker {
 public:
  Walker(Unwinder& unwinder, const ThreadState& state, CodeLayout& layout,
         const MemoryReader& memory, AddressRange replaced_leaf)
      : unwinder_(unwinder),
        state_(state),
        layout_(layout),
        memory_(memory),
        replaced_leaf_(replaced_leaf),
        frame_(state) {}

  WalkEnd Run(size_t depth, std::vector<VirtualAddress>& frames) {
    frames.assign(1, frame_.pc());
    if (!Enter(frame_.pc())) return WalkEnd::kNoRule;
    while (true) {
      const Rule rule = RuleAt(frames.back());
      const bool after_call = site_ == FrameSite::kAfterCall;
      site_ = FrameSite::kAfterCall;
      if (const std::optional<WalkEnd> end = Step(rule)) return *end;
      // No call precedes the trampoline that a signal handler returns to.
      if (site_ == FrameSite::kInterrupted && after_call) ++frames.back();

      const VirtualAddress caller = frame_.pc() - (site_ == FrameSite::kAfterCall ? 1 : 0);
      if (!Enter(caller)) return WalkEnd::kBadFrame;
      if (frames.size() == depth) return WalkEnd::kDepthLimit;
      frames.push_back(caller);
    }
  }

 private:
  // False if the address is not executable.
  bool Enter(VirtualAddress address) {
    if (span_.range.Contains(address)) return true;
    const std::optional<CodeSpan> span = layout_.SpanAt(address);
    if (span) span_ = *span;
    return span.has_value();
  }

  Rule RuleAt(VirtualAddress address) {
    if (span_.table != nullptr) {
      return span_.table->RuleAt({address - span_.address_bias}, site_,
                                 span_.address_bias - span_.offset_bias);
    }
    if (span_.opaque) return {};
    if (site_ == FrameSite::kAfterCall) return kFramePointerStep;
    if (replaced_leaf_.Contains(address)) return RuleForReplacedCode(address);
    return unwinder_.RuleForGeneratedCode(memory_, address);
  }

  // Its instructions are gone, but it began by building a frame. Elsewhere the frame stands unless
  // a return address is on top of the stack, and only at the last instruction is that one surely
  // not a leftover.
  Rule RuleForReplacedCode(VirtualAddress pc) {
    const auto above = [](int32_t offset) {
      return Rule{.kind = Rule::Kind::kScanned, .offset = offset};
    };
    if (pc == replaced_leaf_.start) return above(8);
    const std::optional<uint64_t> top = frame_.Load(frame_.sp());
    if (pc - replaced_leaf_.start < kLongestPrologue && top && top == frame_.Get(kFramePointer))
      return above(16);
    if (!top || !layout_.SpanAt(*top - 1)) return kFramePointerStep;
    return pc + 1 == replaced_leaf_.end ? above(8) : Rule{};
  }

  std::optional<WalkEnd> Step(const Rule& rule) {
    if (rule.kind == Rule::Kind::kOffset) [[likely]] {
      return StepByOffset(rule, kCalleeSavedMask);
    }
    switch (rule.kind) {
      case Rule::Kind::kOutermost:
        return WalkEnd::kComplete;
      case Rule::Kind::kGeneral: {
        const GeneralRule& general = span_.table->General(rule);
        if (general.is_signal_frame) site_ = FrameSite::kInterrupted;
        return general.Step(frame_);
      }
      case Rule::Kind::kScannedIfPlausible:
        if (!HoldsReturnAddress(frame_.sp() + rule.offset - 8)) return StepByFramePointer();
        [[fallthrough]];
      case Rule::Kind::kScanned:
        return StepByOffset(rule, Frame::Bit(kFramePointer));
      case Rule::Kind::kFramePointer:
        return StepByFramePointer();
      default:
        return WalkEnd::kNoRule;
    }
  }

  std::optional<WalkEnd> StepByOffset(const Rule& rule, uint32_t kept) {
    const std::optional<uint64_t> base =
        rule.base == kStackPointer ? frame_.sp() : frame_.Get(rule.base);
    if (!base) return WalkEnd::kNoRule;
    const VirtualAddress cfa = *base + rule.offset;
    if (cfa <= frame_.sp()) return WalkEnd::kBadFrame;
    // The kernel's copy also ends early at a page that the thread has yet to touch.
    const std::optional<uint64_t> return_address = frame_.Load(cfa - 8);
    if (!return_address) {
      return cfa - frame_.sp() <= kLargestFrame ? WalkEnd::kCopyLimit : WalkEnd::kBadFrame;
    }
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      if (rule.saved[i] != 0) frame_.SetSavedAt(kCalleeSaved[i], cfa + 8 * rule.saved[i]);
    }
    frame_.Return(*return_address, cfa, kept);
    return std::nullopt;
  }

  // A null frame pointer ends a chain by convention, but code without one may hold any value there.
  std::optional<WalkEnd> StepByFramePointer() {
    const std::optional<uint64_t> fp = frame_.Get(kFramePointer);
    if (!fp || *fp % 8 != 0 || *fp - frame_.sp() > kLargestFrame) return WalkEnd::kNoRule;
    const std::optional<WalkEnd> end = StepByOffset(kFramePointerStep, Frame::Bit(kFramePointer));
    return end == WalkEnd::kCopyLimit && !state_.stack_cut ? WalkEnd::kNoRule : end;
  }

  bool HoldsReturnAddress(VirtualAddress slot) {
    const std::optional<uint64_t> address = frame_.Load(slot);
    const std::optional<CodeSpan> span = address ? layout_.SpanAt(*address - 1) : std::nullopt;
    if (!span) return false;
    if (span->table != nullptr) return span->table->FollowsCallAt(*address - span->offset_bias);
    // Once the process has gone, executable memory is all the evidence there is.
    std::array<uint8_t, 1> probe{};
    return FollowsCall(memory_, *address) || memory_.Read(*address, probe) == 0;
  }

  Unwinder& unwinder_;
  const ThreadState& state_;
  CodeLayout& layout_;
  const MemoryReader& memory_;
  const AddressRange replaced_leaf_;
  Frame frame_;
  FrameSite site_ = FrameSite::kInterrupted;
  CodeSpan span_;
};

WalkEnd Unwinder::Walk(const ThreadState& state, CodeLayout& layout, const MemoryReader& memory,
                       size_t depth, std::vector<VirtualAddress>& frames,
                       AddressRange replaced_leaf) {
  return Walker(*this, state, layout, memory, replaced_leaf).Run(depth, frames);
}

Rule Unwinder::RuleForGeneratedCode(const MemoryReader& memory, VirtualAddress pc) {
  ScannedCode code;
  const bool readable = memory.Read(pc, code.bytes) > 0;
  const auto cached = scanned_.find(pc);
  if (cached != scanned_.end() && (!readable || cached->second.bytes == code.bytes)) {
    return cached->second.rule;
  }
  if (!readable) return kFramePointerStep;
  if (scanned_.size() >= kMostScannedAddresses) scanned_.clear();
  code.rule = ScanForRule(memory, pc, FrameSite::kInterrupted);
  scanned_.insert_or_assign(pc, code);
  return code.rule;
}

}  // namespace profd
