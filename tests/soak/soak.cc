// Keeps one daemon under a mixed load of about half a core: short-lived processes, two JITs that
// recompile, a tracked heap, and clients that fetch and cancel. Fails unless the account of samples
// balances at each look, and memory and descriptors stay flat once the buffer is full.
//
// usage: soak [MINUTES]

#include <cstdio>
#include <filesystem>
#include <list>
#include <stdexcept>
#include <thread>

#include "tests/bench/support/daemon_run.h"
#include "tests/bench/support/readings.h"
#include "tests/soak/clients.h"

namespace profd::testing {
namespace {

using std::chrono::seconds;

constexpr Duration kBetweenLooks = seconds(1);
constexpr Duration kLongestWarmUp = seconds(300);
constexpr int kLines = 30;
// What fetches that are under way, and the allocator, may move a median by.
constexpr double kFlatMegabytes = 4;
constexpr double kFlatDescriptors = 8;

struct Usage {
  Readings megabytes;
  Readings descriptors;
};

void CheckAccount(const v1::GetStatusResponse& status) {
  const v1::Losses& losses = status.losses();
  const uint64_t accounted = status.samples_stored() + losses.aged_out() + SamplesLost(losses);
  // A sample may be between the kernel's counter and its ring.
  const uint64_t max_unexplained = 8 + status.samples_taken() / 100'000;
  if (accounted == status.samples_taken() && losses.unexplained() <= max_unexplained) return;
  throw std::runtime_error(
      "the account does not balance: taken " + std::to_string(status.samples_taken()) +
      ", stored " + std::to_string(status.samples_stored()) + ", " + losses.ShortDebugString());
}

// Otherwise a load that had died would leave the daemon flat.
void CheckLoad(const v1::GetStatusResponse& status) {
  int ended = 0;
  int publishing = 0;
  int tracked = 0;
  for (const v1::Target& target : status.targets()) {
    ended += target.state() == v1::Target::EXITED;
    if (target.state() != v1::Target::RUNNING) continue;
    publishing += target.code_map().lines() + target.jitdump().lines() > 0;
    tracked += target.heap().state() == v1::Heap::TRACKING && target.heap().samples() > 0;
  }
  if (ended == 0 || publishing != 2 || tracked != 1) {
    throw std::runtime_error("profd has not seen all of the load");
  }
}

class Soak {
 public:
  Soak() {
    const std::string mill = "tests/bench/support/code_mill";
    Add({mill, "dump", "500", "again"});
    map_remover_.emplace(Add({mill, "map", "500", "again"}));
    Add({"tests/soak/churn", "processes"});
    const pid_t heap = Add({"tests/soak/churn", "heap"});
    daemon_->Ctl({"fetch", "--kind=native-alloc", "--duration=1s", "--pid", std::to_string(heap)});
    clients_.emplace(*daemon_, heap);
  }

  // The first third after the warm-up is compared with the last.
  bool Run(Duration length) {
    Usage usage;
    RunFor(std::min(length / 3, kLongestWarmUp), length, usage);
    while (!BuffersAreFull()) {
      if (Now() - started_ > length / 2) throw std::runtime_error("too short to fill the buffers");
      RunFor(kBetweenLooks, length, usage);
    }
    std::puts("warm");
    const Duration third = (started_ + length - Now()) / 3;
    Usage first;
    Usage last;
    RunFor(third, length, first);
    RunFor(third, length, usage);
    RunFor(third, length, last);
    CheckLoad(status_);
    const bool is_flat = last.megabytes.Median() <= first.megabytes.Median() + kFlatMegabytes &&
                         last.descriptors.Median() <= first.descriptors.Median() + kFlatDescriptors;
    std::printf("The account balanced at all %d looks.\n", looks_);
    std::printf("Memory went from %s to %s, and descriptors from %s to %s: %s.\n",
                first.megabytes.Describe(" MB").c_str(), last.megabytes.Describe(" MB").c_str(),
                first.descriptors.Describe("", 0).c_str(), last.descriptors.Describe("", 0).c_str(),
                is_flat ? "flat" : "NOT FLAT");
    return is_flat;
  }

  std::string daemon_log() const { return daemon_->process().err(); }

 private:
  pid_t Add(Argv command) {
    command[0] = std::filesystem::absolute(command[0]);
    const Subprocess& program =
        programs_.emplace_back(command, SpawnOptions{.directory = scratch_.path()});
    program.Await("ready");
    if (daemon_) {
      daemon_->Ctl({"attach", PidOf(program)});
    } else {
      daemon_.emplace(program.pid(),
                      Argv{"--buffer=128K", "--period=250us", "--alloc-interval=64K"});
    }
    program.Tell();
    return program.pid();
  }

  // That of waits is the last to fill.
  bool BuffersAreFull() const {
    return status_.losses().aged_out() > 0 &&
           daemon_->Ctl({"fetch", "--kind=wall", "--last=1h"}).find("aged out") !=
               std::string::npos;
  }

  void RunFor(Duration time, Duration length, Usage& usage) {
    for (const MonoTime end = Now() + time; Now() < end;) {
      for (const MonoTime look = Now() + kBetweenLooks; Now() < look;) {
        clients_->Tend();
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      status_ = daemon_->Status();
      ++looks_;
      CheckAccount(status_);
      usage.megabytes.Add(static_cast<double>(status_.resident_bytes()) / 1e6);
      usage.descriptors.Add(static_cast<double>(daemon_->Descriptors()));
      if (Now() < next_line_) continue;
      next_line_ = Now() + std::max<Duration>(length / kLines, seconds(10));
      PrintLine();
    }
  }

  void PrintLine() const {
    std::printf(
        "%4ld s: %.1f MB, %zu descriptors, %.1f s of CPU, %d targets; samples: %lu taken, %lu "
        "stored, %lu aged out, %lu lost, %lu of them unexplained; requests: %lu done, %lu "
        "cancelled\n",
        (Now() - started_) / seconds(1), static_cast<double>(status_.resident_bytes()) / 1e6,
        daemon_->Descriptors(), daemon_->CpuSeconds(), status_.targets_size(),
        status_.samples_taken(), status_.samples_stored(), status_.losses().aged_out(),
        SamplesLost(status_.losses()), status_.losses().unexplained(), clients_->finished(),
        clients_->cancelled());
  }

  const MonoTime started_ = Now();
  const Scratch scratch_;
  std::optional<PerfMapRemover> map_remover_;
  std::list<Subprocess> programs_;
  std::optional<DaemonRun> daemon_;
  std::optional<SoakClients> clients_;
  v1::GetStatusResponse status_;
  MonoTime next_line_;
  int looks_ = 0;
};

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  const long minutes = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 30;
  if (minutes < 1 || argc > 2) {
    std::fputs("usage: soak [MINUTES]\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::optional<profd::testing::Soak> soak;
  try {
    return soak.emplace().Run(std::chrono::minutes(minutes)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n%s", error.what(), soak ? soak->daemon_log().c_str() : "");
    return 1;
  }
}
