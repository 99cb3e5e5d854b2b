// What watching objects by class costs a Dart program that does nothing but allocate. Exits with 1
// if it is slowed by more than the target.

#include <cstdio>
#include <cstdlib>

#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"
#include "tests/runtimes/dart_program.h"

namespace profd::testing {
namespace {

constexpr double kMaxPercent = 5;
constexpr int kPairs = 21;

// Rounds come in pairs, in alternating order, so that a noisy host affects both alike.
bool Compare(const char* label, const Argv& command) {
  Subprocess dart(command + Argv{"time"});
  const PerfMapRemover remover(dart.pid());
  dart.Await("ready");
  const DaemonRun daemon(dart.pid());
  int round = 0;
  const auto time = [&](bool watched) {
    daemon.Ctl({"set", watched ? "--class-alloc=on" : "--class-alloc=off"});
    dart.Tell();
    return std::stod(dart.Await("round " + std::to_string(round++) + ": "));
  };
  Readings slowdowns;
  for (int pair = 0; pair < kPairs; ++pair) {
    const double first = time(pair % 2 == 0);
    const double second = time(pair % 2 != 0);
    slowdowns.Add(100 * ((pair % 2 == 0 ? first / second : second / first) - 1));
  }
  std::printf("%-12s slowed by %s, in median and quartiles; target %.0f%%\n", label,
              slowdowns.Describe("%").c_str(), kMaxPercent);
  return slowdowns.Median() <= kMaxPercent;
}

bool Run() {
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  if (runtimes == nullptr || *runtimes == 0) {
    std::puts("Left out: it needs Dart. Install micromamba or conda.");
    return true;
  }
  DartProgram program(runtimes);
  const bool jit = Compare("JIT", program.Command(DartProgram::Form::kJit));
  const bool probed = Compare("probe points", program.Command(DartProgram::Form::kWithProbePoints));
  return jit && probed;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Run); }
