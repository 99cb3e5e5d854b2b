#include "collector/threads/wake_clock.h"

#include <unistd.h>

#include <utility>

#include "base/scheduling.h"

namespace profd {

WakeClock::WakeClock() {
  if (absl::StatusOr<ProcDir> process = ProcDir::Open(getpid()); process.ok()) {
    self_.emplace(*std::move(process), gettid());
    // Opens the file now, while descriptors are plentiful.
    self_->Counts();
  }
}

std::optional<WakeClock::Counts> WakeClock::Count() {
  const std::optional<SchedulerCounts> counts = self_ ? self_->Counts() : std::nullopt;
  // Where the counting is turned off, they are all 0.
  if (!counts || counts->turns == 0) return std::nullopt;
  return Counts{counts->runnable + CpuTime(), TimesSlept()};
}

void WakeClock::BeforeSleep() { before_ = Count(); }

std::optional<MonoTime> WakeClock::AsleepUntil() {
  // Read first, so that a delay in here can only make the result earlier.
  const MonoTime now = Now();
  const std::optional<Counts> before = std::exchange(before_, std::nullopt);
  const std::optional<Counts> after = Count();
  if (!before || !after || after->sleeps != before->sleeps + 1) return std::nullopt;
  return now - (after->awake - before->awake);
}

}  // namespace profd
