#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "engine/testing/world.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;

// Random lives of a few families, and a plain list of what they did.
class RandomScript {
 public:
  struct Sample {
    pid_t pid = 0;
    MonoTime time;
    std::string stack;
  };

  RandomScript(World& world, uint32_t seed) : world_(world), random_(seed) {
    for (const char* library : kLibraries) running_[world.StartAttached(library)] = library;
  }

  void Step(int longest_run) {
    auto& [pid, library] = *std::next(running_.begin(), Draw(running_.size()));
    const int action = Draw(16);
    if (action < 2) {
      running_[world_.Fork(pid)] = library;
    } else if (action == 2) {
      world_.Exec(pid, library = kLibraries[Draw(2)]);
    } else if (action == 3) {
      world_.Map(pid, library = kLibraries[Draw(2)]);
    } else if (action == 4 && running_.size() > 1) {
      world_.Exit(pid);
      running_.erase(pid_t{pid});
    } else if (action == 5) {
      world_.Pass(milliseconds(Draw(1500)));
    } else if (action == 6) {
      world_.engine().Status({});
    } else {
      Run(pid, library, 1 + Draw(longest_run));
    }
  }

  Counts Expected(pid_t pid, TimeRange window) const {
    Counts counts;
    for (const Sample& sample : samples_) {
      if ((pid == 0 || sample.pid == pid) && window.Contains(sample.time)) ++counts[sample.stack];
    }
    return counts;
  }

  const std::vector<Sample>& samples() const { return samples_; }
  const Sample& AnySample() { return samples_[Draw(samples_.size())]; }

 private:
  static constexpr std::array kLibraries = {"red", "blue"};

  int Draw(size_t count) { return static_cast<int>(random_() % count); }

  void Run(pid_t pid, const std::string& library, int periods) {
    constexpr std::array kNames = {"", "_one", "_two", "_three"};
    Calls calls(1 + Draw(4));
    std::string stack = "start";
    for (int& call : calls) stack += ";" + library + kNames[call = 1 + Draw(3)];
    for (int done = 0; done < periods; ++done) {
      world_.Run(pid, calls, 1);
      samples_.push_back({pid, world_.Now() - std::chrono::microseconds(1), stack});
    }
  }

  World& world_;
  std::mt19937 random_;
  std::map<pid_t, std::string> running_;
  std::vector<Sample> samples_;
};

using EnginePropertyTest = ::testing::TestWithParam<uint32_t>;

TEST_P(EnginePropertyTest, EveryWindowOfEveryProcessHasExactlyItsOwnSamples) {
  World world;
  RandomScript script(world, GetParam());
  for (int step = 0; step < 300; ++step) script.Step(/*longest_run=*/8);

  const v1::Profile whole = world.Fetch();
  ASSERT_EQ(CountsOf(whole), script.Expected(0, {}));
  EXPECT_EQ(whole.header().losses().unsampled_ns(), 0);
  EXPECT_EQ(whole.header().losses().excess_ns(), 0);
  for (int draw = 0; draw < 10; ++draw) {
    const RandomScript::Sample& inside = script.AnySample();
    const TimeRange window{std::min(inside.time, script.AnySample().time),
                           std::max(inside.time + Duration(1), script.AnySample().time)};
    EXPECT_EQ(CountsOf(world.Fetch(inside.pid, window)), script.Expected(inside.pid, window));
  }
}

TEST_P(EnginePropertyTest, InASmallBufferWhatStaysIsWholeAndTheRestIsCounted) {
  World world({.buffer_bytes = 128 << 10});
  RandomScript script(world, GetParam());
  for (int step = 0; step < 200; ++step) script.Step(/*longest_run=*/200);

  const v1::GetStatusResponse status = world.engine().Status({});
  ASSERT_GT(status.losses().aged_out(), 0);
  EXPECT_EQ(status.samples_taken(), script.samples().size());
  EXPECT_EQ(status.samples_stored() + status.losses().aged_out(), status.samples_taken());
  const pid_t pid = script.samples().back().pid;
  const v1::Profile profile = world.Fetch(pid);
  const TimeRange shown{FromNanos(profile.header().start_ns()),
                        FromNanos(profile.header().end_ns())};
  EXPECT_TRUE(shown.Contains(script.samples().back().time));
  EXPECT_EQ(CountsOf(profile), script.Expected(pid, shown));
}

INSTANTIATE_TEST_SUITE_P(, EnginePropertyTest, ::testing::Range(0U, 12U));

}  // namespace
}  // namespace profd::testing
