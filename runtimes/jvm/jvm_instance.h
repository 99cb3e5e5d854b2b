#pragma once

#include <optional>

#include "runtimes/instance.h"
#include "runtimes/jvm/hotspot.h"
#include "runtimes/jvm/thread_names.h"

namespace profd::jvm {

inline constexpr std::string_view kLibrary = "libjvm.so";

// The JVM in one process. It only ever reads that process's memory.
class JvmInstance final : public RuntimeInstance {
 public:
  explicit JvmInstance(ProgramAccess& program);

  void OnEnd() override { has_ended_ = true; }
  bool Tag(const SampleEvent& sample, SampleContext& context) override;
  FrameStepper* stepper() override { return &vm_; }
  std::shared_ptr<const ManagedFrames> managed_frames() const override { return vm_.table(); }
  std::string DescribeFrames() const override;
  std::vector<std::string> Advice() const override;

 private:
  ProgramAccess& program_;
  const ProcessMemory memory_;
  HotSpot vm_;
  std::optional<ThreadNames> thread_names_;
  bool has_ended_ = false;
};

}  // namespace profd::jvm
