#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/harm/builds.h"

namespace profd::testing {

// A way for a process to be awkward.
struct Scenario {
  enum Trait {
    // It restricts itself at a time that LightFuse sets.
    kLate = 1,
    // It forbids what the agent needs in order to start, so a refusal is a right answer.
    kForbids = 2,
    // It counts on how glibc's allocator uses the stack or the kernel.
    kGlibc = 4,
    kNeedsRoot = 8,
    // The arguments are a whole command, whose runtime makes threads and opens files as it likes.
    kRuntime = 16,
  };

  bool Is(Trait trait) const { return (traits & trait) != 0; }

  std::string name;
  Argv arguments;
  int traits = 0;
  // How many attaches or kills one process gets. Only the first has to map the agent.
  int rounds = 2;
};

std::vector<Scenario> AllScenarios();

const Build& ChooseBuild(const Scenario& scenario, std::mt19937_64& random);

// A process under stress. Each check throws if it fails.
class StressTarget {
 public:
  StressTarget(const Scenario& scenario, const Build& build);

  pid_t pid() const { return process_.pid(); }
  const Scenario& scenario() const { return scenario_; }

  // Has a late scenario restrict itself around the attach, which is due in about `expected`: at a
  // random time, or as soon as it sees a tracer.
  void LightFuse(Duration expected, std::mt19937_64& random);

  // Tracks it, compares the counts with the truth, and stops. Returns how long the start took, or
  // nothing if it was rightly refused.
  std::optional<Duration> TrackExactly();

  // It makes progress, has no tracer, and has its own signal masks and descriptors. Returns the
  // EINTRs and short counts that it has reported since the last call.
  std::vector<std::string> CheckUnharmed();

  // How it ended, if it has.
  std::string Fate();

 private:
  std::set<std::string> SignalMasks() const;
  void CheckRefusal(const absl::Status& refusal) const;

  const Scenario scenario_;
  HeapTarget process_;
  const std::map<std::string, std::string> descriptors_;
  const std::set<std::string> signal_masks_;
  size_t output_seen_ = 0;
};

void Require(bool condition, const std::string& otherwise);

}  // namespace profd::testing
