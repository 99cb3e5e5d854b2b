#include "engine/quota/work_clock.h"

#include <algorithm>
#include <utility>

namespace profd {
namespace {

// A shorter stretch is taken to have been all work, which spares a system call.
constexpr auto kShortStretch = std::chrono::microseconds(200);
// Beyond this, the daemon was stopped.
constexpr Duration kLongestWaitForACpu = std::chrono::milliseconds(30);
constexpr int kMaxInflation = 16;

}  // namespace

Duration WorkClock::TimeWorked(MonoTime now) {
  const Duration stretch = now - std::exchange(read_at_, now);
  if (stretch < kShortStretch) {
    cpu_ += stretch;
    return worked_ += stretch;
  }
  const Duration before = std::exchange(cpu_, clock_.ThreadCpuTime());
  return worked_ += std::clamp(cpu_ - before, Duration(), stretch);
}

Duration WorkClock::CostOf(Spent spent, const IoDeadline& deadline) {
  charged_ = {charged_.worked + spent.worked, charged_.elapsed + spent.elapsed};
  const Duration longest = kMaxInflation * (spent.worked + deadline.waited()) + kLongestWaitForACpu;
  const Duration elapsed = std::clamp(spent.elapsed, spent.worked, longest);
  if (deadline.waited() > Duration()) return elapsed;
  recent_ = {recent_.worked + spent.worked, recent_.elapsed + elapsed};
  const double inflation = std::chrono::duration<double>(recent_.elapsed) / recent_.worked;
  if (recent_.worked > kRecentWork) recent_ = {recent_.worked / 2, recent_.elapsed / 2};
  return std::chrono::duration_cast<Duration>(spent.worked *
                                              std::min<double>(inflation, kMaxInflation));
}

}  // namespace profd
