#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/testing/world.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::HasSubstr;

TEST(WindowTest, AFetchWithADurationHasOnlyWhatRanMeanwhile) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 10);
  world.clock().DuringNextSleep([&] { world.Run(pid, {2}, 20); });
  v1::FetchRequest request;
  request.set_duration_ns(Duration(seconds(3)).count());
  const v1::Profile profile = world.Fetch(request);
  EXPECT_EQ(CountsOf(profile), (Counts{{"start;red_two", 20}}));
  EXPECT_EQ(profile.header().end_ns() - profile.header().start_ns(), request.duration_ns());
}

TEST(WindowTest, AFetchEndsWithItsLastTarget) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.clock().DuringNextSleep([&] {
    world.Run(pid, {1}, 20);
    world.Exit(pid);
  });
  v1::FetchRequest request;
  request.set_duration_ns(Duration(std::chrono::hours(1)).count());
  const MonoTime start = world.Now();
  EXPECT_EQ(world.Fetch(request).header().sample_count(), 20);
  EXPECT_LT(world.Now() - start, seconds(2));
}

TEST(WindowTest, LastCountsBackFromTheCallAndAClearCutsEveryWindow) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 100);
  world.Run(pid, {2}, 50);
  v1::FetchRequest request;
  request.set_last_ns(Duration(milliseconds(60)).count());
  EXPECT_EQ(CountsOf(world.Fetch(request)), (Counts{{"start;red_one", 10}, {"start;red_two", 50}}));

  EXPECT_EQ(world.engine().Clear({})->samples_dropped(), 150);
  const MonoTime cleared = world.Now();
  world.Run(pid, {3}, 5);
  const v1::Profile profile = world.Fetch(request);
  EXPECT_EQ(CountsOf(profile), (Counts{{"start;red_three", 5}}));
  EXPECT_EQ(profile.header().start_ns(), ToNanos(cleared));
}

TEST(WindowTest, TheTimeBetweenADetachAndAnAttachIsNamed) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 100);
  ASSERT_TRUE(world.engine().Detach(pid, {}).ok());
  world.Run(pid, {2}, 2000);
  ASSERT_TRUE(world.engine().AttachOwn(pid).ok());
  world.Run(pid, {1}, 100);
  const v1::Profile profile = world.Fetch();
  EXPECT_EQ(CountsOf(profile), (Counts{{"start;red_one", 200}}));
  EXPECT_THAT(NotesOf(profile), ::testing::ContainsRegex("For 2[.0]* s of this window"));
  EXPECT_EQ(profile.header().losses().unsampled_ns(), 0);
}

TEST(EvictionTest, ABusyGroupGivesUpItsOwnHistoryAndTheProfileSaysSo) {
  World world({.buffer_bytes = 256 << 10});
  const pid_t quiet = world.StartAttached("red");
  const pid_t busy = world.StartAttached("blue");
  world.Run(quiet, {1}, 10);
  world.Run(busy, {1}, 30'000);

  const v1::Profile of_quiet = world.Fetch(quiet);
  EXPECT_EQ(of_quiet.header().sample_count(), 10);
  EXPECT_EQ(of_quiet.header().losses().aged_out(), 0);
  const v1::Header header = world.Fetch(busy).header();
  EXPECT_GT(header.losses().aged_out(), 10'000);
  EXPECT_EQ(header.sample_count() + header.losses().aged_out(), 30'000);
  EXPECT_NEAR(header.end_ns() - header.start_ns(), header.total_weight(), 1e6);
  EXPECT_THAT(NotesOf(world.Fetch()),
              ::testing::ContainsRegex("older samples of blue.* have aged out"));
  EXPECT_LE(world.engine().Status({}).stored_bytes(), 256 << 10);
}

TEST(AccountTest, LostSamplesCountInTheirOwnWindowAsSamplesAndAsTime) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 1000);
  world.set_loses_samples(true);
  world.Run(pid, {1}, 300);
  world.set_loses_samples(false);
  world.Run(pid, {1}, 3000);
  const MonoTime later = world.Now();
  world.Run(pid, {1}, 1000);

  const v1::Header all = world.Fetch().header();
  EXPECT_EQ(all.sample_count(), 5000);
  EXPECT_EQ(all.losses().ring_full(), 300);
  EXPECT_EQ(all.losses().unsampled_ns(), 300'000'000);
  EXPECT_THAT(all.losses().unsampled_cause(), HasSubstr("dropped"));
  const v1::Losses after = world.Fetch(pid, {.from = later}).header().losses();
  EXPECT_EQ(after.ring_full(), 0);
  EXPECT_EQ(after.unsampled_ns(), 0);
}

TEST(AccountTest, CpuTimeThatNoTickSawIsShownUnderItsOwnProcess) {
  World world;
  const pid_t seen = world.StartAttached("red");
  const pid_t unseen = world.StartAttached("blue");
  world.Run(seen, {1}, 500);
  world.Change(unseen, [](ProcessState& it) { it.cpu_time += milliseconds(400); });
  world.Exit(unseen);
  EXPECT_EQ(world.Fetch(seen).header().losses().unsampled_ns(), 0);
  const v1::Profile profile = world.Fetch(unseen);
  EXPECT_EQ(profile.header().losses().unsampled_ns(), 400'000'000);
  EXPECT_EQ(profile.header().losses().unsampled_cause(), "the script");
  EXPECT_THAT(NotesOf(profile), HasSubstr("got no sample"));
}

TEST(AccountTest, ASampleThatVanishesIsUnexplained) {
  World world;
  world.Run(world.StartAttached("red"), {1}, 10);
  world.Change([](Kernel& kernel) { kernel.taken += 3; });
  const v1::GetStatusResponse status = world.engine().Status({});
  EXPECT_EQ(status.samples_taken(), 13);
  EXPECT_EQ(status.losses().unexplained(), 3);
}

}  // namespace
}  // namespace profd::testing
