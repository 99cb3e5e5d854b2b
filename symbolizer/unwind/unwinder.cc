#include "symbolizer/unwind/unwinder.h"

#include <algorithm>

namespace profd {
namespace {

// No frame is taken to be larger: a value further up is not a frame pointer.
constexpr uint64_t kLargestFrame = uint64_t{8} << 20;

// The frame pointer has been set within this many bytes of a function's start.
constexpr uint64_t kLongestPrologue = 8;

// Rules can be written so that each takes long to decode or to apply.
class WorkLimit {
 public:
  // The clock starts at the first call. CPU time is dear to read, and so is read only late.
  bool IsReached() {
    constexpr auto kUnmeasured = std::chrono::milliseconds(2);
    constexpr auto kMeasured = std::chrono::milliseconds(8);
    const MonoTime now = Now();
    start_ = std::min(start_, now);
    if (now - start_ < kUnmeasured) return false;
    const Duration cpu = CpuTime();
    cpu_start_ = std::min(cpu_start_, cpu);
    return cpu - cpu_start_ > kMeasured;
  }

 private:
  MonoTime start_ = MonoTime::max();
  Duration cpu_start_ = Duration::max();
};

// How many steps in generated code are taken between two looks at the limit.
constexpr int kCheapSteps = 16;

bool MayNeedAnyRegister(const Rule& rule) {
  return rule.kind == Rule::Kind::kGeneral ||
         (rule.base != kStackPointer && rule.base != kFramePointer);
}

}  // namespace

// The state of one walk. A step returns nothing if it reached the caller, or why the walk ends.
class Unwinder::Walker {
 public:
  Walker(GeneratedRules& rules, const ThreadState& state, CodeLayout& layout,
         const GeneratedCode& generated, const WalkOptions& options)
      : generated_rules_(rules),
        state_(state),
        layout_(layout),
        generated_(generated),
        stack_pointers_(options.stack_pointers),
        known_registers_(options.known_registers),
        frame_(state, known_registers_) {}

  bool passed_generated_code() const { return passed_generated_code_; }

  uint64_t stack_bytes() const { return frame_.sp() - state_.registers[kStackPointer]; }

  WalkEnd Run(size_t depth, std::vector<VirtualAddress>& frames) {
    if (const std::optional<WalkEnd> end = Try(/*in_plain_steps=*/true, depth, frames)) {
      return *end;
    }
    frame_ = Frame(state_, known_registers_);
    site_ = FrameSite::kInterrupted;
    return Try(/*in_plain_steps=*/false, depth, frames).value_or(WalkEnd::kNoRule);
  }

 private:
  // Empty if plain steps have lost a register that a rule may need.
  std::optional<WalkEnd> Try(bool in_plain_steps, size_t depth,
                             std::vector<VirtualAddress>& frames) {
    frames.assign(1, frame_.pc());
    if (stack_pointers_ != nullptr) stack_pointers_->assign(1, frame_.sp());
    if (!Enter(frame_.pc())) return WalkEnd::kNoRule;
    // Whether unwind tables led to this frame, from where a call leaves the stack pointer.
    bool is_certain = false;
    bool passed_signal = false;
    bool lost_registers = false;
    while (true) {
      if (const auto last = in_plain_steps ? TakePlainSteps(depth, frames) : std::nullopt) {
        is_certain = last != PlainStep::Kind::kAssumed && frame_.sp() % kStackAlignment == 0;
        lost_registers = true;
      }
      if (const std::optional<FrameStepper::Result> step = StepInRuntime()) {
        if (const std::optional<WalkEnd> end = Follow(*step, depth, frames)) return end;
        is_certain = false;
        continue;
      }
      const Rule rule = RuleAt(frames.back());
      if (lost_registers && MayNeedAnyRegister(rule)) return std::nullopt;
      if (rule.kind == Rule::Kind::kPlanted) [[unlikely]] {
        ++frames.back();
        return is_certain ? WalkEnd::kComplete : WalkEnd::kBadFrame;
      }
      if (rule.base == kFramePointer && !frame_.Get(kFramePointer))
        FindFramePointer(rule, frames.back());
      const bool after_call = site_ == FrameSite::kAfterCall;
      site_ = FrameSite::kAfterCall;
      if (const std::optional<WalkEnd> end = Step(rule)) return end;
      // No call precedes the trampoline that a signal handler returns to.
      if (site_ == FrameSite::kInterrupted && after_call) ++frames.back();
      passed_signal |= site_ == FrameSite::kInterrupted;

      const VirtualAddress caller = frame_.pc() - (site_ == FrameSite::kAfterCall ? 1 : 0);
      is_certain = rule.kind == Rule::Kind::kOffset && frame_.sp() % kStackAlignment == 0;
      if (!Enter(caller)) {
        // A null return address ends a fiber's stack. But a leaf in assembly may push a zero that
        // its table does not mention, and one that throws puts a handler in its caller's place.
        const bool is_first =
            frame_.pc() == 0 && is_certain && (after_call || rule.offset > kStackWord) &&
            (frames.size() == 1 || passed_signal || IsReturnAddress(frames[1] + 1));
        return is_first ? WalkEnd::kComplete : WalkEnd::kBadFrame;
      }
      if (!Push(caller, depth, frames)) return WalkEnd::kDepthLimit;
    }
  }

  bool Push(VirtualAddress caller, size_t depth, std::vector<VirtualAddress>& frames) {
    if (frames.size() == depth) return false;
    frames.push_back(caller);
    if (stack_pointers_ != nullptr) stack_pointers_->push_back(frame_.sp());
    return true;
  }

  std::optional<FrameStepper::Result> StepInRuntime() {
    if (generated_.stepper == nullptr || !span_.is_generated()) [[likely]] {
      return std::nullopt;
    }
    if (!stepper_lock_) stepper_lock_ = std::unique_lock(generated_.stepper->mutex());
    passed_generated_code_ = true;
    std::optional<FrameStepper::Result> step = generated_.stepper->Step(
        {generated_.memory, generated_.time, generated_.read_after}, site_, frame_);
    if (step && !step->end && ++generated_steps_ % kCheapSteps == 0 && limit_.IsReached()) {
      step->end = WalkEnd::kNoRule;
    }
    return step;
  }

  std::optional<WalkEnd> Follow(const FrameStepper::Result& step, size_t depth,
                                std::vector<VirtualAddress>& frames) {
    if (step.stand_in != 0) frames.back() = step.stand_in;
    if (step.end) return step.end;
    site_ = FrameSite::kAfterCall;
    if (!Enter(frame_.pc() - 1)) return WalkEnd::kBadFrame;
    if (!Push(frame_.pc() - 1, depth, frames)) return WalkEnd::kDepthLimit;
    return std::nullopt;
  }

  // Takes steps as Try would, for as long as they are plain and succeed, and leaves it all else.
  // Returns the kind of the last, if there was any.
  std::optional<PlainStep::Kind> TakePlainSteps(size_t depth, std::vector<VirtualAddress>& frames) {
    std::optional<PlainStep::Kind> last;
    VirtualAddress address = frames.back();
    VirtualAddress sp = frame_.sp();
    // 0 while the frame still has it.
    VirtualAddress fp_slot = 0;
    for (size_t count = frames.size(); count < depth; ++count) {
      const PlainStep step = PlainStepAt(address);
      VirtualAddress base = sp;
      if (step.kind != PlainStep::Kind::kFromStackPointer) {
        if (step.kind == PlainStep::Kind::kOther) break;
        base = (fp_slot != 0 ? frame_.Load(fp_slot) : frame_.Get(kFramePointer)).value_or(1);
        if (base % kStackWord != 0 || base - sp > kLargestFrame) break;
      }
      const VirtualAddress cfa = base + step.offset;
      const VirtualAddress caller = frame_.ReturnAddressAt(cfa).value_or(0) - 1;
      if (cfa <= sp || !Enter(caller)) break;
      // Without a branch, which could not be predicted.
      const VirtualAddress slot = cfa + kStackWord * step.saved_frame_pointer;
      fp_slot ^= (fp_slot ^ slot) & -static_cast<uint64_t>(step.saved_frame_pointer != 0) &
                 -static_cast<uint64_t>(slot >= sp);
      frames.push_back(caller);
      if (stack_pointers_ != nullptr) stack_pointers_->push_back(cfa);
      address = caller;
      sp = cfa;
      site_ = FrameSite::kAfterCall;
      last = step.kind;
    }
    if (!last) return last;
    if (fp_slot != 0) frame_.SetSavedAt(kFramePointer, fp_slot);
    frame_.Return(address + 1, sp, Frame::Bit(kFramePointer));
    return last;
  }

  PlainStep PlainStepAt(VirtualAddress address) {
    if (span_.table != nullptr) {
      const FileAddress in_file{address - span_.address_bias};
      if (const PlainStep* known = span_.table->KnownStepAt(in_file, site_)) [[likely]] {
        return *known;
      }
      if (limit_.IsReached()) return {};
      return span_.table->StepAt(in_file, site_, span_.address_bias - span_.offset_bias);
    }
    if (!span_.is_generated() || generated_.stepper != nullptr) return {};
    if (!GeneratedRules::AssumesFrame(generated_, site_)) return {};
    passed_generated_code_ = true;
    return PlainStep::Of(kFramePointerStep);
  }

  // False if the address is not executable.
  bool Enter(VirtualAddress address) {
    return span_.range.Contains(address) || EnterOther(address);
  }

  // A stack mostly goes back and forth between two, such as a runtime and its generated code.
  bool EnterOther(VirtualAddress address) {
    if (!span_before_.range.Contains(address)) {
      const std::optional<CodeSpan> span = layout_.SpanAt(address);
      if (!span) return false;
      span_before_ = *span;
    }
    std::swap(span_, span_before_);
    return true;
  }

  Rule RuleAt(VirtualAddress address) {
    if (span_.table != nullptr) {
      const FileAddress in_file{address - span_.address_bias};
      if (const Rule* known = span_.table->KnownRuleAt(in_file, site_)) [[likely]] {
        return *known;
      }
      if (limit_.IsReached()) return {};
      return span_.table->RuleAt(in_file, site_, span_.address_bias - span_.offset_bias);
    }
    if (span_.opaque) return {};
    if (span_.is_heap_hook) return RuleInHeapHook(address);
    passed_generated_code_ = true;
    if (++generated_steps_ % kCheapSteps == 0 && limit_.IsReached()) return {};
    if (site_ == FrameSite::kInterrupted && generated_.replaced_leaf.Contains(address)) {
      return RuleForReplacedCode(address, generated_.replaced_leaf);
    }
    return generated_rules_.RuleAt(generated_, address, site_);
  }

  // Without a frame, the frame pointer is still that of a caller, so a step by it would skip the
  // one that called the allocator. A leaf whose instructions prove nothing ends the walk.
  Rule RuleInHeapHook(VirtualAddress pc) {
    if (site_ == FrameSite::kAfterCall) return kFramePointerStep;
    const Rule rule = generated_rules_.RuleInHook(generated_, pc, [&](VirtualAddress target) {
      return RuleInFileAt(target, FrameSite::kInterrupted);
    });
    const bool is_guess = rule.kind == Rule::Kind::kScannedIfPlausible;
    if (is_guess && !IsReturnAddress(frame_.ReturnAddressAt(frame_.sp() + rule.offset))) return {};
    return rule.kind == Rule::Kind::kInRegister ? Rule{} : rule;
  }

  // The kernel does not show a blocked thread's frame pointer, and no callee may have saved it.
  void FindFramePointer(const Rule& rule, VirtualAddress address) {
    if (rule.kind != Rule::Kind::kOffset || span_.table == nullptr) return;
    const std::optional<int32_t> depth = span_.table->FrameDepthAt(
        {address - span_.address_bias}, site_, span_.address_bias - span_.offset_bias);
    if (!depth) return;
    const VirtualAddress fp = frame_.sp() + *depth;
    // Beyond the copy, the step itself will fail.
    const std::optional<uint64_t> return_address = frame_.ReturnAddressAt(fp + rule.offset);
    if (!return_address || IsReturnAddress(return_address) || StartsFiber(*return_address))
      frame_.Set(kFramePointer, fp);
  }

  bool StartsFiber(VirtualAddress return_address) {
    return RuleInFileAt(return_address - 1, FrameSite::kAfterCall).kind == Rule::Kind::kPlanted;
  }

  // For any address. Of kind kNone outside files.
  Rule RuleInFileAt(VirtualAddress address, FrameSite site) {
    const std::optional<CodeSpan> span = layout_.SpanAt(address);
    if (!span || span->table == nullptr) return {};
    return span->table->RuleAt({address - span->address_bias}, site,
                               span->address_bias - span->offset_bias);
  }

  // Its instructions are gone, but it began by building a frame. Elsewhere the frame stands unless
  // a return address is on top of the stack, and only at the last instruction is that one surely
  // not a leftover.
  Rule RuleForReplacedCode(VirtualAddress pc, AddressRange code) {
    if (pc == code.start) return AfterPushing(0, Rule::Kind::kScanned);
    const std::optional<uint64_t> top = frame_.Load(frame_.sp());
    if (pc - code.start < kLongestPrologue && top && top == frame_.Get(kFramePointer))
      return AfterPushing(1, Rule::Kind::kScanned);
    if (!top || !layout_.SpanAt(*top - 1)) return kFramePointerStep;
    return pc + 1 == code.end ? AfterPushing(0, Rule::Kind::kScanned) : Rule{};
  }

  std::optional<WalkEnd> Step(const Rule& rule) {
    if (rule.kind == Rule::Kind::kOffset) [[likely]] {
      return StepByOffset(rule, kCalleeSavedMask);
    }
    switch (rule.kind) {
      case Rule::Kind::kOutermost:
        return WalkEnd::kComplete;
      case Rule::Kind::kGeneral: {
        if (limit_.IsReached()) return WalkEnd::kNoRule;
        const GeneralRule& general = span_.table->General(rule);
        if (general.is_signal_frame()) site_ = FrameSite::kInterrupted;
        return general.Step(frame_);
      }
      case Rule::Kind::kInRegister:
        if (!IsReturnAddress(frame_.Get(rule.base))) return StepByFramePointer();
        frame_.Return(*frame_.Get(rule.base), frame_.sp(), Frame::Bit(kFramePointer));
        return std::nullopt;
      case Rule::Kind::kScannedIfPlausible:
        if (!IsReturnAddress(frame_.ReturnAddressAt(frame_.sp() + rule.offset))) {
          return StepByFramePointer();
        }
        [[fallthrough]];
      case Rule::Kind::kScanned:
        return StepByOffset(rule, Frame::Bit(kFramePointer));
      case Rule::Kind::kFramePointer:
        return StepByFramePointer();
      case Rule::Kind::kFramePointerInCopy:
        if (!frame_.ReturnAddressAt(frame_.Get(kFramePointer).value_or(0) +
                                    kFramePointerStep.offset))
          return WalkEnd::kNoRule;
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
    const std::optional<uint64_t> return_address = frame_.ReturnAddressAt(cfa);
    if (!return_address) {
      return cfa - frame_.sp() <= kLargestFrame ? WalkEnd::kCopyLimit : WalkEnd::kBadFrame;
    }
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      if (rule.saved[i] != 0) frame_.SetSavedAt(kCalleeSaved[i], cfa + kStackWord * rule.saved[i]);
    }
    frame_.Return(*return_address, cfa, kept);
    return std::nullopt;
  }

  // A null frame pointer ends a chain by convention, but code without one may hold any value there.
  std::optional<WalkEnd> StepByFramePointer() {
    const std::optional<uint64_t> fp = frame_.Get(kFramePointer);
    if (!fp || *fp % kStackWord != 0 || *fp - frame_.sp() > kLargestFrame) return WalkEnd::kNoRule;
    const std::optional<WalkEnd> end = StepByOffset(kFramePointerStep, Frame::Bit(kFramePointer));
    return end == WalkEnd::kCopyLimit && !state_.stack_cut ? WalkEnd::kNoRule : end;
  }

  bool IsReturnAddress(std::optional<uint64_t> address) {
    const std::optional<CodeSpan> span = address ? layout_.SpanAt(*address - 1) : std::nullopt;
    if (!span) return false;
    if (span->table != nullptr) return span->table->FollowsCallAt(*address - span->offset_bias);
    return generated_rules_.FollowsCall(generated_, *address);
  }

  GeneratedRules& generated_rules_;
  const ThreadState& state_;
  CodeLayout& layout_;
  const GeneratedCode& generated_;
  std::vector<VirtualAddress>* const stack_pointers_;
  const uint32_t known_registers_;
  bool passed_generated_code_ = false;
  int generated_steps_ = 0;
  std::unique_lock<std::mutex> stepper_lock_;
  WorkLimit limit_;
  Frame frame_;
  FrameSite site_ = FrameSite::kInterrupted;
  CodeSpan span_;
  CodeSpan span_before_;
};

Walk Unwinder::Unwind(const ThreadState& state, CodeLayout& layout, const GeneratedCode& generated,
                      size_t depth, std::vector<VirtualAddress>& frames,
                      const WalkOptions& options) {
  Walker walker(generated_rules_, state, layout, generated, options);
  const WalkEnd end = walker.Run(depth, frames);
  return {end, walker.passed_generated_code(), walker.stack_bytes()};
}

}  // namespace profd
