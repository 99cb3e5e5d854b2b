// What watching objects by class costs a Dart program that does nothing but allocate. Exits with 1
// if it is slowed by more than the target.

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "tests/runtimes/dart_program.h"

namespace profd::testing {
namespace {

constexpr double kMostPercent = 5;
constexpr int kPairs = 21;

// Rounds come in pairs, in alternating order, so that a noisy host affects both alike.
bool Compare(const char* label, const Argv& command) {
  const Scratch scratch;
  const Argv socket = {"--socket", scratch.PathOf("profd.sock")};
  Subprocess dart(command + Argv{"time"});
  dart.Await("ready");
  const Subprocess daemon(Argv{"daemon/profd", "--pid", std::to_string(dart.pid())} + socket);
  daemon.Await("profd: ready");
  int round = 0;
  const auto time = [&](bool watched) {
    OutputOf(Argv{"cli/profctl", "set", watched ? "--class-alloc=on" : "--class-alloc=off"} +
             socket);
    dart.Tell();
    return std::stod(dart.Await("round " + std::to_string(round++) + ": "));
  };
  std::vector<double> slowdowns;
  for (int pair = 0; pair < kPairs; ++pair) {
    const double first = time(pair % 2 == 0);
    const double second = time(pair % 2 != 0);
    slowdowns.push_back(100 * ((pair % 2 == 0 ? first / second : second / first) - 1));
  }
  unlink(("/tmp/perf-" + std::to_string(dart.pid()) + ".map").c_str());
  std::ranges::sort(slowdowns);
  std::printf("%-12s slowed by %.1f%% (quartiles %.1f to %.1f; target %.0f%%)\n", label,
              slowdowns[kPairs / 2], slowdowns[kPairs / 4], slowdowns[3 * kPairs / 4],
              kMostPercent);
  return slowdowns[kPairs / 2] <= kMostPercent;
}

}  // namespace
}  // namespace profd::testing

int main() {
  using profd::testing::DartProgram;
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  if (runtimes == nullptr || *runtimes == 0) {
    std::puts("Left out: it needs Dart. Install micromamba or conda.");
    return 0;
  }
  DartProgram program(runtimes);
  const bool jit = profd::testing::Compare("JIT", program.Command(DartProgram::Form::kJit));
  const bool probed =
      profd::testing::Compare("probe points", program.Command(DartProgram::Form::kWithProbePoints));
  return jit && probed ? 0 : 1;
}
