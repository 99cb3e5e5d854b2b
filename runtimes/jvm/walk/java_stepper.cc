#include "runtimes/jvm/walk/java_stepper.h"

#include "arch/frame_scan.h"

namespace profd::jvm {
namespace {

using Role = Site::Role;

// A method has at most 65,535 locals, and as many words of operands.
constexpr uint64_t kLargestFrame = uint64_t{2} << 20;
// Below a native method's frame lie its arguments, of which there are at most 255.
constexpr int kMaxWordsBelowNativeFrame = 300;
// From a frame pointer, past the saved one and the return address.
constexpr int64_t kLinkBytes = 2 * kStackWord;
// The stub that checks a compiled method at its entry pushes this before it builds its frame.
constexpr uint64_t kEntryBarrierCookie = ~uint64_t{0};

bool IsFramePointer(std::optional<VirtualAddress> fp, const Frame& frame) {
  return fp && *fp % kStackWord == 0 && *fp - frame.sp() <= kLargestFrame;
}

}  // namespace

JavaStepper::JavaStepper(const Layout& layout, FrameTable& table, ReuseLog& reuse)
    : layout_(layout),
      slots_(InterpreterFrameOf(layout.version)),
      table_(table),
      reused_(table.AddStub("[Reused]")),
      reuse_(reuse),
      methods_(layout, table, reuse_),
      sites_(layout, table, methods_, reuse_) {}

std::optional<JavaStepper::Result> JavaStepper::Step(const LateMemory& program, FrameSite where,
                                                     Frame& frame) {
  if (HeapOf(layout_, frame.pc()) == nullptr) return std::nullopt;
  reuse_.NoteSample(program);
  std::optional<Site> site = sites_.Find(program, frame.pc(), where);
  if (site && site->role == Role::kDeoptimized) {
    const uint64_t holder = (site->is_in_doubt ? reused_ : site->frame).bits();
    const uint32_t code = site->frame.id();
    const std::optional<VirtualAddress> pc = frame.Load(frame.sp() + site->shape.size);
    if (!pc) return Result{holder, WalkEnd::kCopyLimit};
    site = sites_.Find(program, *pc, FrameSite::kAfterCall);
    if (!site || site->frame.id() != code) return Result{holder, WalkEnd::kBadFrame};
  }
  if (!site) return Result{.end = WalkEnd::kNoRule};
  if (site->is_in_doubt) {
    // Other code with a call at the very same address is a copy, with the same frame.
    const bool can_step = site->role == Role::kAfterJavaCall;
    return Result{reused_.bits(),
                  can_step ? StepCompiled(program, *site, frame) : WalkEnd::kNoRule};
  }
  if (site->shape.kind == FrameShape::Kind::kInterpreted) {
    return StepInterpreted(program, *site, where, frame);
  }
  std::optional<WalkEnd> end = StepCompiled(program, *site, frame);
  if (end == WalkEnd::kBadFrame && where == FrameSite::kInterrupted &&
      site->shape.saves_frame_pointer) {
    // The code that compares strings keeps one more word on the stack, across its jumps.
    site->shape.size += kStackWord;
    end = StepCompiled(program, *site, frame);
  }
  return Result{site->frame.bits(), end};
}

std::optional<WalkEnd> JavaStepper::StepCompiled(const LateMemory& program, const Site& site,
                                                 Frame& frame) {
  const FrameShape& shape = site.shape;
  if (shape.kind == FrameShape::Kind::kUnknown) return WalkEnd::kNoRule;
  const bool is_linked = shape.kind == FrameShape::Kind::kLinked;
  VirtualAddress top = frame.sp() + shape.size;
  if (is_linked) {
    const std::optional<VirtualAddress> fp = frame.Get(kFramePointer);
    if (!IsFramePointer(fp, frame)) return WalkEnd::kNoRule;
    top = *fp + kLinkBytes;
  }
  const VirtualAddress link = top - kLinkBytes;
  if (is_linked && frame.ReturnAddressAt(top) == kEntryBarrierCookie) top += kStackWord;
  const Caller caller{
      .pc = shape.return_address ? frame.Get(*shape.return_address) : frame.ReturnAddressAt(top),
      .sp = shape.caller_sp ? frame.Get(*shape.caller_sp) : top,
      .frame_pointer_slot = is_linked || shape.saves_frame_pointer ? link : 0};
  if (!caller.sp || (shape.return_address && !caller.pc)) return WalkEnd::kNoRule;
  return Return(program, site, caller, frame);
}

JavaStepper::Result JavaStepper::StepInterpreted(const LateMemory& program, const Site& site,
                                                 FrameSite where, Frame& frame) {
  const uint64_t unnamed = site.frame.bits();
  std::optional<VirtualAddress> fp = frame.Get(kFramePointer);
  if (!fp) fp = FindNativeFrame(program, frame);
  if (!IsFramePointer(fp, frame)) return {unnamed, WalkEnd::kNoRule};
  const bool is_leaf = where == FrameSite::kInterrupted;
  const bool is_being_built = is_leaf && *fp + slots_.bottom < frame.sp();
  if (!is_being_built && !frame.Load(*fp + slots_.method)) return {unnamed, WalkEnd::kCopyLimit};
  const MethodCache::Method* method =
      is_being_built ? methods_.Find(program, frame.Get(slots_.method_register).value_or(0))
                     : MethodOfFrame(program, frame, *fp);
  if (method == nullptr) return {unnamed, WalkEnd::kBadFrame};

  // The running method keeps its position in a register, except while it calls or returns.
  const AddressRange bytecode = method->header.bytecode;
  VirtualAddress position = is_leaf ? frame.Get(slots_.bytecode_register).value_or(0) : 0;
  if (!bytecode.Contains(position)) position = frame.Load(*fp + slots_.bytecode).value_or(0);
  if (is_being_built) position = bytecode.start;
  const uint32_t line =
      bytecode.Contains(position) ? method->lines.LineAt(position - bytecode.start) : 0;
  const StoredFrame named = reuse_.Doubts(method->first_read, program)
                                ? reused_
                                : FrameTable::FrameOf(FrameTable::CodeId::kInterpreted,
                                                      table_.AddPlace(method->function, line));
  const Caller caller{.pc = frame.ReturnAddressAt(*fp + kLinkBytes),
                      .sp = *fp == frame.sp() ? frame.Get(slots_.caller_sp_register)
                                              : frame.Load(*fp + slots_.caller_sp),
                      .frame_pointer_slot = *fp};
  return {named.bits(), Return(program, site, caller, frame)};
}

const MethodCache::Method* JavaStepper::MethodOfFrame(const LateMemory& program, const Frame& frame,
                                                      VirtualAddress fp) {
  const MethodCache::Method* method =
      methods_.Find(program, frame.Load(fp + slots_.method).value_or(0));
  const bool agrees =
      method != nullptr && frame.Load(fp + slots_.pool_cache) == method->header.pool_cache;
  return agrees ? method : nullptr;
}

// The kernel does not show a blocked thread's frame pointer, and a native method need not save it.
std::optional<VirtualAddress> JavaStepper::FindNativeFrame(const LateMemory& program,
                                                           const Frame& frame) {
  VirtualAddress fp = frame.sp() - slots_.bottom;
  for (int count = 0; count < kMaxWordsBelowNativeFrame; ++count, fp += kStackWord) {
    const VirtualAddress caller_sp = frame.Load(fp + slots_.caller_sp).value_or(0);
    const VirtualAddress caller = frame.ReturnAddressAt(fp + kLinkBytes).value_or(0);
    if (caller_sp - fp > kLargestFrame || HeapOf(layout_, caller) == nullptr) continue;
    const MethodCache::Method* method = MethodOfFrame(program, frame, fp);
    if (method != nullptr) return method->header.is_native ? std::optional(fp) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<WalkEnd> JavaStepper::Return(const LateMemory& program, const Site& site,
                                           const Caller& caller, Frame& frame) {
  if (!caller.pc || !caller.sp) return WalkEnd::kCopyLimit;
  // Only a leaf can have nothing on the stack.
  const uint64_t size = *caller.sp - frame.sp();
  if (size > kLargestFrame || (size == 0 && site.role != Role::kNone) ||
      !CanReturnTo(program, site, *caller.pc)) {
    return WalkEnd::kBadFrame;
  }
  if (caller.frame_pointer_slot != 0) frame.SetSavedAt(kFramePointer, caller.frame_pointer_slot);
  frame.Return(*caller.pc, *caller.sp, Frame::Bit(kFramePointer));
  return std::nullopt;
}

bool JavaStepper::CanReturnTo(const LateMemory& program, const Site& site, VirtualAddress pc) {
  if (HeapOf(layout_, pc) == nullptr) {
    return !site.is_java && (site.role == Role::kAfterJavaCall || FollowsCall(program.memory, pc));
  }
  const std::optional<Site> caller = sites_.Find(program, pc, FrameSite::kAfterCall);
  if (!caller || caller->role == Role::kNone) return false;
  return !site.is_java || caller->role != Role::kAfterOtherCall;
}

}  // namespace profd::jvm
