#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "runtimes/jvm/walk/java_stepper.h"

namespace profd::jvm {

// One HotSpot JVM, as the unwinder sees it. It reads the JVM's layout at the first sample in
// generated code. If that fails, it takes no steps.
class HotSpot final : public FrameStepper {
 public:
  // `live` is as for ReuseLog.
  HotSpot(VmExports exports, const MemoryReader& live);

  std::optional<Result> Step(const LateMemory& program, FrameSite site, Frame& frame) override;

  // These are for any thread, and never wait for a walk. The first is null until it has been read.
  const Layout* layout() const { return state_ == State::kRead ? &layout_ : nullptr; }
  // Why there will be no layout: the words after "because". Otherwise empty.
  std::string refusal() const { return state_ == State::kRefused ? refusal_ : ""; }
  const std::shared_ptr<FrameTable>& table() const { return table_; }

 private:
  enum class State { kUnread, kRead, kRefused };

  void TryLayout(const LateMemory& program);

  const VmExports exports_;
  const std::shared_ptr<FrameTable> table_ = std::make_shared<FrameTable>();
  // It is set last, and the two after it do not change from then on.
  std::atomic<State> state_ = State::kUnread;
  Layout layout_;
  std::string refusal_;
  MonoTime next_try_;
  Duration retry_interval_ = std::chrono::milliseconds(1);
  ReuseLog reuse_;
  std::optional<JavaStepper> stepper_;
};

}  // namespace profd::jvm
