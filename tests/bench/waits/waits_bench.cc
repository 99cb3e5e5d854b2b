// What watching waits and the ptrace sampler cost, in short interleaved rounds with each on and
// off. Fails if a program that switches all the time loses more than 5% to the watching.

#include <algorithm>
#include <cstdio>
#include <thread>

#include "collector/proc/proc_dir.h"
#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/exit_status.h"
#include "tests/bench/support/readings.h"

namespace profd::testing {
namespace {

constexpr double kTargetRatio = 0.95;
constexpr int kRounds = 21;
constexpr auto kRound = std::chrono::milliseconds(200);

// A program, and a daemon that is attached to it.
class Session {
 public:
  Session(const Argv& command, const Argv& flags) : program_(command) {
    program_.Await("ready");
    daemon_.emplace(program_.pid(), flags);
  }

  std::string pid() const { return PidOf(program_); }
  void Ctl(const Argv& arguments) const { daemon_->Ctl(arguments); }

  double Switches() const {
    const ProcDir dir = ProcDir::Open(program_.pid()).value();
    double switches = 0;
    for (const pid_t tid : dir.Threads()) {
      const ProcStatus status = dir.ThreadStatus(tid).value();
      switches += status.voluntary_switches + status.forced_switches;
    }
    return switches;
  }

  double ProgramSeconds() const { return CpuSecondsOf(program_.pid()); }

  struct Rates {
    double progress;
    double daemon_cores;
  };

  Rates Measure(double (Session::*progress)() const) const {
    const MonoTime start = Now();
    const Rates before{(this->*progress)(), daemon_->CpuSeconds()};
    std::this_thread::sleep_for(kRound);
    const Rates after{(this->*progress)(), daemon_->CpuSeconds()};
    const double seconds = std::chrono::duration<double>(Now() - start).count();
    return {(after.progress - before.progress) / seconds,
            (after.daemon_cores - before.daemon_cores) / seconds};
  }

 private:
  Subprocess program_;
  std::optional<DaemonRun> daemon_;
};

// Prints a row, and returns the median of the rounds' ratios.
double Compare(const char* label, const Session& session, double (Session::*progress)() const,
               const Argv& off, const Argv& on) {
  Readings rates;
  Readings ratios;
  Readings costs;
  for (int round = 0; round < kRounds; ++round) {
    session.Ctl(off);
    const Session::Rates without = session.Measure(progress);
    session.Ctl(on);
    const Session::Rates with = session.Measure(progress);
    rates.Add(without.progress);
    ratios.Add(with.progress / without.progress);
    costs.Add(with.daemon_cores - without.daemon_cores);
  }
  std::printf("%-42s %10.0f %9.1f%% %11.1f%%\n", label, rates.Median(), 100 * ratios.Median(),
              100 * costs.Median());
  return ratios.Median();
}

double CompareWatching(const char* label, const Argv& command, const Argv& flags = {}) {
  return Compare(label, Session(command, flags), &Session::Switches, {"set", "--off-cpu=off"},
                 {"set", "--off-cpu=on"});
}

bool Run() {
  const Argv ping_pong = {"tests/programs/waits", "ping_pong"};
  const Argv one_cpu = {"taskset", "-c", "0"};
  std::printf("Watching waits against CPU sampling alone, median of %d rounds\n", kRounds);
  std::printf("%-42s %10s %10s %12s\n", "", "switches/s", "speed", "profd's CPU");
  const double worst = std::min({
      CompareWatching("ping-pong on one CPU", one_cpu + ping_pong),
      CompareWatching("ping-pong on any CPUs", ping_pong),
      CompareWatching("ping-pong on one CPU, per-thread events", one_cpu + ping_pong,
                      {"--events=per-thread"}),
  });
  CompareWatching("600 idle threads, and one that takes turns", {"tests/programs/waits", "many"});

  std::printf("\nThe ptrace sampler at 1 kHz against none. Speed is the time left on a CPU\n");
  const Session traced({"tests/programs/waits", "busy"}, {"--sampler=ptrace"});
  Compare("one busy thread", traced, &Session::ProgramSeconds, {"detach", traced.pid()},
          {"attach", traced.pid()});

  const bool met = worst >= kTargetRatio;
  std::printf("\nWatched programs keep %.1f%% of their speed. The target is %.0f%%: %s.\n",
              100 * worst, 100 * kTargetRatio, met ? "met" : "MISSED");
  return met;
}

}  // namespace
}  // namespace profd::testing

int main() { return profd::testing::ExitStatusOf(profd::testing::Run); }
