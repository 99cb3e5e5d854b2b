#include "tests/harm/killer.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include "tests/harm/outside_view.h"

namespace profd::testing {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr char kReady[] = "profd: ready";

bool HasSaid(const Subprocess& profd, const char* text) {
  return profd.err().find(text) != std::string::npos;
}

}  // namespace

Duration Killer::Between(Duration least, Duration most) {
  return least + Duration(random_() % (most - least).count());
}

void Killer::StartAndKill(StressTarget& target) {
  target.LightFuse(startup_, random_);
  const MonoTime start = Now();
  Subprocess profd({"daemon/profd", "--socket", scratch_.PathOf("profd.sock"), "--native-alloc",
                    "--pid", std::to_string(target.pid())});
  switch (random_() % 4) {
    case 0:
      std::this_thread::sleep_for(Between(startup_ / 3, startup_ * 3 / 2));
      Kill(profd, target.pid());
      break;
    case 1:
      profd.Await(kReady);
      startup_ = (3 * startup_ + (Now() - start)) / 4;
      KillWhileRemoving(profd, target);
      break;
    default:
      KillWhileHolding(profd, target.pid());
  }
  const Outcome outcome = profd.Wait();
  Require(outcome.status == 0 || outcome.status == 128 + SIGKILL, "profd failed: " + outcome.err);
  Require(target.scenario().Is(Scenario::kForbids) || !HasSaid(profd, "cannot track"),
          "it was refused: " + outcome.err);
  tally_.left_hooks += IsHooked(target.pid());
}

void Killer::Kill(const Subprocess& profd, pid_t target) {
  tally_.while_holding += IsTraced(target);
  profd.Signal(SIGKILL);
}

void Killer::KillWhileHolding(const Subprocess& profd, pid_t target) {
  // Where the agent is there already, profd may hold no thread.
  for (MonoTime deadline = MonoTime::max(); !IsTraced(target);) {
    if (deadline == MonoTime::max() && HasSaid(profd, kReady)) deadline = Now() + milliseconds(30);
    if (Now() > deadline || !profd.running()) return Kill(profd, target);
    std::this_thread::sleep_for(microseconds(50));
  }
  std::this_thread::sleep_for(Between({}, hold_));
  const int before = tally_.while_holding;
  Kill(profd, target);
  hold_ = std::clamp<Duration>(tally_.while_holding > before ? hold_ * 11 / 10 : hold_ * 4 / 5,
                               microseconds(200), milliseconds(20));
}

void Killer::KillWhileRemoving(Subprocess& profd, const StressTarget& target) {
  const LoadedImage image(target.pid());
  std::vector<VirtualAddress> hooks;
  WaitUntil("the hooks", [&] {
    hooks = image.ChangedCode();
    return !hooks.empty() || target.scenario().Is(Scenario::kForbids) ||
           HasSaid(profd, "cannot track");
  });
  const auto read_hooks = [&] {
    std::string bytes;
    for (const VirtualAddress address : hooks) bytes += image.Read(address, 1);
    return bytes;
  };
  const std::string placed = read_hooks();
  profd.Signal(SIGTERM);
  // The removal takes less time than a sleep does.
  const MonoTime deadline = Now() + Between({}, milliseconds(20));
  while (Now() < deadline && read_hooks() == placed && !IsTraced(target.pid())) continue;
  for (const MonoTime end = Now() + Between({}, microseconds(50)); Now() < end;) continue;
  Kill(profd, target.pid());
  profd.Wait();
  const size_t left = image.ChangedCode().size();
  tally_.while_removing += left > 0 && left < hooks.size();
}

}  // namespace profd::testing
