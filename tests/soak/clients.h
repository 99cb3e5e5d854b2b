#pragma once

#include <array>
#include <optional>
#include <random>

#include "base/clock.h"
#include "tests/bench/support/daemon_run.h"

namespace profd::testing {

// Sixteen users of profctl. Each asks for one thing after another, and cancels a third of them.
class SoakClients {
 public:
  // The heap of process `tracked` is being tracked.
  SoakClients(const DaemonRun& daemon, pid_t tracked) : daemon_(daemon), tracked_(tracked) {}

  // To be called often. It throws if a request fails or hangs.
  void Tend();

  uint64_t finished() const { return finished_; }
  uint64_t cancelled() const { return cancelled_; }

 private:
  struct Client {
    std::optional<Subprocess> request;
    std::string command;
    // When it starts its next request, or cancels this one, or gives up on the daemon.
    MonoTime next_step;
    bool cancels = false;
  };

  void Start(Client& client);
  Argv AnyRequest();
  Duration UpTo(Duration most) { return Duration(random_() % most.count()); }

  const DaemonRun& daemon_;
  const pid_t tracked_;
  std::mt19937_64 random_{std::random_device()()};
  std::array<Client, 16> clients_;
  uint64_t finished_ = 0;
  uint64_t cancelled_ = 0;
};

}  // namespace profd::testing
