#include "runtimes/jvm/hotspot.h"

#include "base/io/io_deadline.h"

namespace profd::jvm {
namespace {

constexpr Duration kLongestRetryInterval = std::chrono::seconds(1);

}  // namespace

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
    stepper_.emplace(layout_, *table_);
    state_ = State::kRead;
  } else {
    refusal_ = std::string(layout.status().message());
    state_ = State::kRefused;
  }
}

}  // namespace profd::jvm
