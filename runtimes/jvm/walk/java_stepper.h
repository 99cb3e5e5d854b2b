#pragma once

#include "runtimes/jvm/walk/site_cache.h"

namespace profd::jvm {

// Steps through the frames of one JVM, and names each in a FrameTable. A step counts only if it
// arrives where such a frame can return to. For one thread at a time.
class JavaStepper {
 public:
  using Result = FrameStepper::Result;

  // All must outlive it.
  JavaStepper(const Layout& layout, FrameTable& table, ReuseLog& reuse);

  // As FrameStepper::Step.
  std::optional<Result> Step(const LateMemory& program, FrameSite where, Frame& frame);

 private:
  struct Caller {
    std::optional<VirtualAddress> pc;
    std::optional<VirtualAddress> sp;
    // Where its frame pointer is saved. 0 if that is still in the register.
    VirtualAddress frame_pointer_slot = 0;
  };

  Result StepInterpreted(const LateMemory& program, const Site& site, FrameSite where,
                         Frame& frame);
  std::optional<WalkEnd> StepCompiled(const LateMemory& program, const Site& site, Frame& frame);
  std::optional<WalkEnd> Return(const LateMemory& program, const Site& site, const Caller& caller,
                                Frame& frame);
  bool CanReturnTo(const LateMemory& program, const Site& site, VirtualAddress pc);
  std::optional<VirtualAddress> FindNativeFrame(const LateMemory& program, const Frame& frame);
  // Null unless a whole interpreted frame is there.
  const MethodCache::Method* MethodOfFrame(const LateMemory& program, const Frame& frame,
                                           VirtualAddress fp);

  const Layout& layout_;
  const InterpreterFrame slots_;
  FrameTable& table_;
  const StoredFrame reused_;
  ReuseLog& reuse_;
  MethodCache methods_;
  SiteCache sites_;
};

}  // namespace profd::jvm
