#include "runtimes/jvm/hotspot.h"

#include "base/io/io_deadline.h"
#include "runtimes/jvm/vm/page_copies.h"
#include "runtimes/jvm/vm/perf_data.h"

namespace profd::jvm {
namespace {

constexpr Duration kLongestRetryInterval = std::chrono::seconds(1);

}  // namespace

HotSpot::HotSpot(VmExports exports, const MemoryReader& live)
    : exports_(std::move(exports)), reuse_(live) {
  // Without a count from now, what was unloaded long ago would put the first samples in doubt.
  const PageCopies memory(live);
  reuse_.WatchUnloading(FindUnloadCounter(memory, VmStructs(memory, exports_)));
}

std::optional<FrameStepper::Result> HotSpot::Step(const LateMemory& program, FrameSite site,
                                                  Frame& frame) {
  if (state_ == State::kUnread && program.sample_time >= next_try_) TryLayout(program);
  return stepper_ ? stepper_->Step(program, site, frame) : std::nullopt;
}

void HotSpot::TryLayout(const LateMemory& program) {
  const StallWatch watch;
  absl::StatusOr<Layout> layout = ReadLayout(program.memory, exports_);
  if (watch.stalled() || absl::IsUnavailable(layout.status())) {
    next_try_ = std::max(program.sample_time, program.read_after) + retry_interval_;
    retry_interval_ = std::min(2 * retry_interval_, kLongestRetryInterval);
  } else if (layout.ok()) {
    layout_ = *std::move(layout);
    reuse_.WatchUnloading(layout_.unload_counter);
    stepper_.emplace(layout_, *table_, reuse_);
    state_ = State::kRead;
  } else {
    refusal_ = std::string(layout.status().message());
    state_ = State::kRefused;
  }
}

}  // namespace profd::jvm
