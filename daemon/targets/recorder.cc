#include "daemon/targets/recorder.h"

#include "collector/proc/process_memory.h"

namespace profd {
namespace {

// About what an ended target holds for as long as it has samples in the store.
constexpr size_t kTargetBytes = 2048;

}  // namespace

void Recorder::Record(Target& target, const SampleEvent& sample) {
  const auto& [pid, tid, time] = sample.origin;
  WalkEnd end = WalkEnd::kNoUserStack;
  if (sample.has_state && target.OwnsRegisters(sample)) {
    end = unwinder_.Walk(sample.state, target.space(), ProcessMemory(pid), depth_, frames_);
  } else {
    frames_.assign(1, kNoUserStackFrame);
    if (!sample.in_kernel) target.Advise("It runs 32-bit code, whose stacks profd cannot walk.");
  }
  SampleContext& context = target.ContextOf(tid);
  context.period = sample.period;
  unknown_tags_ += !target.Tag(context, time);
  if (sample.in_kernel && context.vm_tag.empty()) context.vm_tag = "Kernel";
  store_.Add(context, time, frames_, end);
  if (target.facts().samples == 0) store_.Charge(kTargetBytes);
  target.CountSample(time, end);
}

}  // namespace profd
