// What it costs to track the heaps of 200 idle processes. Exits with 1 if a target is missed.

#include <cstdio>
#include <list>
#include <thread>

#include "base/clock.h"
#include "tests/bench/support/exit_status.h"
#include "tests/harm/outside_view.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd::testing {
namespace {

constexpr int kProcesses = 200;

double PercentOfACore(pid_t pid) {
  constexpr int kSeconds = 5;
  const double before = CpuSecondsOf(pid);
  std::this_thread::sleep_for(std::chrono::seconds(kSeconds));
  return 100 * (CpuSecondsOf(pid) - before) / kSeconds;
}

bool Run() {
  const Scratch scratch;
  const Argv socket = {"--socket", scratch.PathOf("profd.sock")};
  Argv command = Argv{"daemon/profd"} + socket;
  std::list<Subprocess> idlers;
  for (int i = 0; i < kProcesses; ++i) {
    const Subprocess& idler = idlers.emplace_back(Argv{"cat"});
    idler.Tell("ready");
    idler.Await("ready");
    command = command + Argv{"--pid", PidOf(idler)};
  }
  const Subprocess profd(command);
  profd.Await("profd: ready");
  const double untracked = PercentOfACore(profd.pid());
  const size_t threads = ThreadsOf(profd.pid()).size();

  const MonoTime start = Now();
  OutputOf(Argv{"cli/profctl"} + socket + Argv{"set", "--native-alloc=on"});
  // Looking takes time, so it is not counted for a process whose hooks are in already.
  double seconds = std::chrono::duration<double>(Now() - start).count();
  for (const Subprocess& idler : idlers) {
    if (IsHooked(idler.pid())) continue;
    WaitUntil("the hooks", [&] { return IsHooked(idler.pid()); });
    seconds = std::chrono::duration<double>(Now() - start).count();
  }
  const double tracked = PercentOfACore(profd.pid());
  std::printf(
      "%d idle processes: tracking takes %.2f s to turn on (target 2 s). profd then uses %.1f%% of "
      "a core (target 2%%; %.1f%% before), and has %zu threads (%zu before)\n",
      kProcesses, seconds, tracked, untracked, ThreadsOf(profd.pid()).size(), threads);
  return seconds < 2 && tracked < 2;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Run); }
