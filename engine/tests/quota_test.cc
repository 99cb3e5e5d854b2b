#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "engine/testing/world.h"

namespace profd::testing {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::HasSubstr;

TEST(QuotaTest, ACostlyGroupIsThinnedWithoutBiasAndTheOtherKeepsEverySample) {
  World world;
  const pid_t modest = world.StartAttached("red");
  const pid_t costly = world.StartAttached("toy");
  world.Change(costly, [](ProcessState& it) {
    it.memory = std::string("often\0\0\0seldom\0\0", 16);
    it.cost = milliseconds(2);
  });
  for (int round = 0; round < 2000; ++round) {
    world.Run(modest, {1}, 1);
    world.Run(costly, {1}, 3, {.probed = 0});
    world.Run(costly, {1}, 1, {.probed = 1});
  }
  const v1::Profile of_modest = world.Fetch(modest);
  EXPECT_EQ(CountsOf(of_modest), (Counts{{"start;red_one", 2000}}));
  EXPECT_EQ(of_modest.header().losses().thinned(), 0);

  const v1::Profile profile = world.Fetch(costly);
  EXPECT_GT(profile.header().losses().thinned(), 2000);
  EXPECT_EQ(profile.header().sample_count() + profile.header().losses().thinned(), 8000);
  // The draws are seeded by the scripted time, so this is the same in each run.
  const Counts weights = WeightsOf(profile);
  EXPECT_NEAR(weights.at("start;often"), 6e9, 0.6e9);
  EXPECT_NEAR(weights.at("start;seldom"), 2e9, 0.4e9);
  EXPECT_THAT(NotesOf(profile), HasSubstr("passed over at random"));
}

TEST(QuotaTest, ChildrenPastTheLimitAreCountedAgainstTheirOwnGroup) {
  // That leaves each group the 64 processes that it is assured of.
  World world({}, /*max_descriptors=*/256);
  const pid_t storm = world.StartAttached("red");
  const pid_t calm = world.StartAttached("blue");
  for (int child = 0; child < 100; ++child) world.Run(world.Fork(storm), {1}, 1);
  world.Run(world.Fork(calm), {1}, 1);

  v1::FetchRequest request;
  request.mutable_targets()->add_services("red");
  const v1::Profile of_storm = world.Fetch(request);
  EXPECT_EQ(of_storm.header().sample_count(), 63);
  EXPECT_EQ(of_storm.header().losses().over_limit(), 37);
  EXPECT_THAT(NotesOf(of_storm), HasSubstr("children are not followed"));
  request.mutable_targets()->set_services(0, "blue");
  const v1::Profile of_calm = world.Fetch(request);
  EXPECT_EQ(of_calm.header().sample_count(), 1);
  EXPECT_EQ(of_calm.header().losses().over_limit(), 0);
}

TEST(QuotaTest, AStormOfExecsLosesOnlyItsOwnNamesAndGetsThemBack) {
  World world;
  const pid_t calm = world.StartAttached("red");
  const pid_t storm = world.StartAttached("red");
  world.Change(storm, [](ProcessState& it) { it.cost = milliseconds(20); });
  pid_t last = 0;
  for (int round = 0; round < 100; ++round) {
    world.Exec(last = world.Fork(storm), "blue");
    world.Run(calm, {1}, 1);
  }
  const v1::Profile of_calm = world.Fetch(calm);
  EXPECT_EQ(CountsOf(of_calm), (Counts{{"start;red_one", 100}}));
  EXPECT_EQ(of_calm.header().losses().process_records(), 0);
  const v1::Profile of_storm = world.Fetch(storm);
  EXPECT_GT(of_storm.header().losses().process_records(), 0);
  EXPECT_THAT(NotesOf(of_storm), HasSubstr("forks, execs and mappings"));

  world.Pass(seconds(60));
  world.Run(last, {2}, 5);
  EXPECT_EQ(CountsOf(world.Fetch(last)), (Counts{{"start;blue_two", 5}}));
}

TEST(LoadTest, LastingLossLengthensThePeriodUntilItIsOver) {
  World world;
  const pid_t pid = world.StartAttached("red");
  for (int round = 0; round < 50; ++round) {
    world.set_loses_samples(round % 2 == 0);
    world.Run(pid, {1}, 100);
  }
  EXPECT_EQ(world.engine().Status({}).sampling_period_ns(), 2'000'000);
  const MonoTime slowed = world.Now();
  world.Run(pid, {2}, 100);
  const v1::Profile profile = world.Fetch(pid, {.from = slowed});
  EXPECT_EQ(WeightsOf(profile), (Counts{{"start;red_two", 200'000'000}}));
  EXPECT_THAT(NotesOf(profile), HasSubstr("could not keep up"));
  world.Pass(seconds(30));
  EXPECT_EQ(world.engine().Status({}).sampling_period_ns(), 1'000'000);
}

// This is the test that gives ThreadSanitizer all the engine's threads at once.
TEST(LoadTest, TwoWorkersAndABusyClientChangeNoStack) {
  World world({.sampler = {.period = microseconds(100)}});
  const pid_t pid = world.StartAttached("red");
  world.clock().set_cost_of_reading(microseconds(80));
  std::atomic<bool> is_over = false;
  std::jthread client;
  uint64_t samples = 0;
  uint32_t workers = 0;
  for (int round = 0; round < 40; ++round) {
    world.Map(pid, round % 2 == 0 ? "red" : "blue");
    world.Run(pid, round % 2 == 0 ? Calls{1, 2} : Calls{3}, 400);
    samples += 400;
    if (round != 19) continue;
    workers = world.engine().Status({}).ingest_threads();
    client = std::jthread([&] {
      while (!is_over) EXPECT_TRUE(world.engine().FetchStored({}).ok());
    });
  }
  is_over = true;
  client.join();
  EXPECT_EQ(workers, 2);
  const v1::Profile profile = world.Fetch();
  const Counts counts = CountsOf(profile);
  EXPECT_EQ(counts.size(), 2);
  EXPECT_EQ(counts.at("start;red_one;red_two") + counts.at("start;blue_three") +
                profile.header().losses().thinned(),
            samples);
}

}  // namespace
}  // namespace profd::testing
