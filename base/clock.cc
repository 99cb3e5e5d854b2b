#include "base/clock.h"

#include <absl/time/time.h>

#include <thread>

namespace profd {
namespace {

class RealClock final : public Clock {
 public:
  MonoTime Now() const override { return profd::Now(); }
  Duration ThreadCpuTime() const override { return CpuTime(); }
  void SleepFor(Duration duration) const override { std::this_thread::sleep_for(duration); }

  void Poll(std::span<pollfd> descriptors, std::optional<Duration> timeout) const override {
    const timespec limit = absl::ToTimespec(absl::FromChrono(timeout.value_or(Duration())));
    ppoll(descriptors.data(), descriptors.size(), timeout ? &limit : nullptr, nullptr);
  }
};

}  // namespace

const Clock& SystemClock() {
  static const Clock& clock = *new RealClock();
  return clock;
}

}  // namespace profd
