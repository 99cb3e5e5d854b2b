// Attaches to awkward processes, and kills profd while it does so. Exits with 0 if every one of
// them went on with right results, and could still be tracked exactly.
//
// usage: heap_stress [ATTACHES [KILLS [SEED [SCENARIO]]]]
// By default there are 2000 of each, with a new seed, over all the scenarios of stress_target.cc.

#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "tests/bench/support/exit_status.h"
#include "tests/harm/killer.h"
#include "tests/harm/stress_target.h"

namespace profd::testing {
namespace {

class Stress {
 public:
  Stress(std::vector<Scenario> scenarios, uint64_t seed)
      : scenarios_(std::move(scenarios)), random_(seed) {}

  int failures() const { return failures_; }

  void Attach(int count) {
    Duration usual_start = std::chrono::milliseconds(5);
    int refused = 0;
    const int done = Repeat(count, [&](StressTarget& target, bool /*is_last*/) {
      target.LightFuse(usual_start, random_);
      const std::optional<Duration> start = TrackAndCheck(target);
      refused += !start;
      if (start && target.scenario().Is(Scenario::kLate)) {
        usual_start = (3 * usual_start + *start) / 4;
      }
    });
    std::printf("%d attaches; %d were refused by a process that had forbidden the agent\n", done,
                refused);
  }

  void Kill(int count) {
    Killer killer(random_);
    std::map<std::string, int> disturbances;
    const int done = Repeat(count, [&](StressTarget& target, bool is_last) {
      killer.StartAndKill(target);
      for (const std::string& what : target.CheckUnharmed()) ++disturbances[what];
      // Otherwise the next profd meets what this one left.
      if (is_last || random_() % 2 == 0) TrackAndCheck(target);
    });
    const Killer::Tally& tally = killer.tally();
    std::printf(
        "%d kills of profd: %d while it held threads, and %d amid the removal of its hooks; %d "
        "left hooks in place\n",
        done, tally.while_holding, tally.while_removing, tally.left_hooks);
    std::printf("System calls that a kill cut short: %s\n",
                disturbances.empty()
                    ? "none"
                    : absl::StrJoin(disturbances, ", ", absl::PairFormatter(": ")).c_str());
    Require(done < 50 || (tally.while_holding > 0 && tally.left_hooks > 0),
            "the kills missed the moments that they aim at");
  }

 private:
  static constexpr int kMaxFailures = 20;

  static std::optional<Duration> TrackAndCheck(StressTarget& target) {
    const std::optional<Duration> start = target.TrackExactly();
    const std::vector<std::string> disturbances = target.CheckUnharmed();
    Require(disturbances.empty(), "it saw " + absl::StrJoin(disturbances, ", "));
    return start;
  }

  // Takes the scenarios in turn, so that a short run has them all. Returns the number of rounds.
  int Repeat(int count, const std::function<void(StressTarget&, bool is_last)>& round) {
    int done = 0;
    for (size_t turn = 0; done < count && failures_ < kMaxFailures; ++turn) {
      const Scenario& scenario = scenarios_[turn % scenarios_.size()];
      const Build& build = ChooseBuild(scenario, random_);
      StressTarget target(scenario, build);
      try {
        for (int left = std::min(scenario.rounds, count - done); left > 0; --left) {
          ++done;
          round(target, left == 1);
        }
      } catch (const std::exception& error) {
        ++failures_;
        std::printf("FAILED in round %d, %s on %s. %s\n  %s\n", done, scenario.name.c_str(),
                    build.name, target.Fate().c_str(), error.what());
      }
    }
    return done;
  }

  const std::vector<Scenario> scenarios_;
  std::mt19937_64 random_;
  int failures_ = 0;
};

std::vector<Scenario> ChooseScenarios(const std::string& only) {
  std::vector<Scenario> chosen;
  for (const Scenario& scenario : AllScenarios()) {
    if (!only.empty() && scenario.name != only) continue;
    if (scenario.Is(Scenario::kNeedsRoot) && geteuid() != 0) {
      Require(getenv("CI") == nullptr, "must not skip in CI: " + scenario.name + " needs root");
      std::printf("Skipped %s, which needs root\n", scenario.name.c_str());
    } else {
      chosen.push_back(scenario);
    }
  }
  Require(!chosen.empty(), "no scenario to run; stress_target.cc has their names");
  return chosen;
}

bool Run(const Argv& arguments) {
  const auto number = [&](size_t index, uint64_t otherwise) {
    return index < arguments.size() ? std::stoull(arguments[index]) : otherwise;
  };
  const uint64_t seed = number(2, std::random_device()());
  std::printf("Seed %lu\n", seed);
  Stress stress(ChooseScenarios(arguments.size() > 3 ? arguments[3] : ""), seed);
  stress.Attach(number(0, 2000));
  stress.Kill(number(1, 2000));
  std::printf("%d processes were harmed or wrongly tracked\n", stress.failures());
  return stress.failures() == 0;
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  return profd::testing::ExitStatusOf([&] { return profd::testing::Run({argv + 1, argv + argc}); });
}
