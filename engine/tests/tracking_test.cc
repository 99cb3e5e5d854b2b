#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/testing/world.h"

namespace profd::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(OrderTest, EachSampleIsNamedByTheLibraryOfItsOwnTime) {
  World world;
  const pid_t pid = world.StartAttached("red");
  // The engine now sleeps for long, so all that follows is one batch.
  world.Pass(seconds(10));
  world.Run(pid, {1, 2}, 3);
  world.Map(pid, "blue");
  world.Run(pid, {1, 2}, 4);
  world.Map(pid, "red");
  world.Run(pid, {3}, 5);
  EXPECT_EQ(CountsOf(world.Fetch()), (Counts{{"start;red_one;red_two", 3},
                                             {"start;blue_one;blue_two", 4},
                                             {"start;red_three", 5}}));
}

TEST(OrderTest, AThreadsSamplesHaveTheNameOfTheirTime) {
  World world;
  const pid_t pid = world.StartAttached("red");
  const pid_t tid = world.StartThread(pid);
  world.Run(pid, {1}, 2, {.tid = tid});
  world.NameThread(pid, tid, "worker");
  world.Run(pid, {2}, 3, {.tid = tid});
  v1::FetchRequest request;
  request.mutable_filter()->add_threads("worker");
  EXPECT_EQ(CountsOf(world.Fetch(request)), (Counts{{"start;red_two", 3}}));
}

TEST(OrderTest, ALibraryThatWasReplacedUnannouncedNamesNoSampleOfItsSuccessor) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 5);
  world.Pass(seconds(5));
  world.set_loses_records(true);
  world.Map(pid, "blue");
  world.set_loses_records(false);
  world.Run(pid, {2}, 5);
  world.Pass(seconds(5));
  world.Run(pid, {3}, 5);

  const v1::Profile profile = world.Fetch();
  Counts counts = CountsOf(profile);
  EXPECT_EQ(counts["start;red_one"], 5);
  EXPECT_EQ(counts["start;blue_three"], 5);
  for (const auto& [stack, count] : counts) EXPECT_FALSE(stack.ends_with("red_two")) << stack;
  EXPECT_EQ(profile.header().sample_count(), 15);
  EXPECT_EQ(profile.header().losses().process_records(), 1);
}

TEST(FamilyTest, AChildThatCameAndWentWithinOneBatchKeepsItsNames) {
  World world;
  const pid_t parent = world.StartAttached("red");
  world.Pass(seconds(10));
  const pid_t child = world.Fork(parent);
  world.Run(child, {1}, 2);
  world.Exec(child, "blue");
  world.Run(child, {2}, 3);
  world.Exit(child);
  world.Run(parent, {3}, 4);
  EXPECT_EQ(CountsOf(world.Fetch(child)), (Counts{{"start;red_one", 2}, {"start;blue_two", 3}}));
  EXPECT_EQ(CountsOf(world.Fetch(parent)), (Counts{{"start;red_three", 4}}));
}

TEST(FamilyTest, AnAttachTakesTheOldDescendantsUnlessItIsToldNotTo) {
  for (const bool alone : {false, true}) {
    World world;
    const pid_t parent = world.Start("red");
    const pid_t grandchild = world.Fork(world.Fork(parent));
    world.Pass(milliseconds(10));
    v1::AttachRequest request;
    request.set_pid(parent);
    request.set_no_children(alone);
    EXPECT_EQ(world.engine().Attach(request, {})->descendants(), alone ? 0 : 2);
    world.Run(grandchild, {1}, 2);
    world.Run(world.Fork(parent), {2}, 3);
    EXPECT_EQ(world.Fetch().header().sample_count(), alone ? 0 : 5);
  }
}

TEST(FamilyTest, AnIdThatIsUsedAgainIsAnotherProcess) {
  World world;
  const pid_t red = world.StartAttached("red");
  const pid_t blue = world.StartAttached("blue");
  world.Pass(seconds(10));
  const pid_t id = world.Fork(red);
  world.Run(id, {1}, 2);
  world.Exit(id);
  world.Fork(blue, id);
  world.Run(id, {1}, 3);
  v1::FetchRequest request;
  request.mutable_targets()->add_services("red");
  EXPECT_EQ(CountsOf(world.Fetch(request)), (Counts{{"start;red_one", 2}}));
  request.mutable_targets()->set_services(0, "blue");
  EXPECT_EQ(CountsOf(world.Fetch(request)), (Counts{{"start;blue_one", 3}}));
}

TEST(FamilyTest, AChildWhoseForkWasLostIsFoundAndNoSampleGoesUncounted) {
  World world;
  const pid_t parent = world.StartAttached("red");
  world.set_loses_records(true);
  const pid_t child = world.Fork(parent);
  world.set_loses_records(false);
  world.Run(child, {1}, 1500);
  const uint64_t stored = CountsOf(world.Fetch(child)).at("start;red_one");
  EXPECT_GE(stored, 1495);
  EXPECT_EQ(stored + world.engine().Status({}).losses().untargeted(), 1500);
}

TEST(FamilyTest, AnExecIntoAnotherUnitStartsAServiceOfItsOwn) {
  World world;
  const pid_t manager = world.StartAttached("red");
  const pid_t child = world.Fork(manager);
  world.Change(child, [](ProcessState& it) { it.cgroup = "/system.slice/web.service"; });
  world.Exec(child, "blue");
  world.Run(child, {1}, 2);
  world.Run(manager, {1}, 3);
  v1::FetchRequest request;
  request.mutable_targets()->add_units("web");
  EXPECT_EQ(CountsOf(world.Fetch(request)), (Counts{{"start;blue_one", 2}}));
}

TEST(FamilyTest, ADetachEndsTheSamplingOfAllOfItAndOfNothingElse) {
  World world;
  const pid_t red = world.StartAttached("red");
  const pid_t blue = world.StartAttached("blue");
  const pid_t child = world.Fork(red);
  EXPECT_THAT(std::string(world.engine().Detach(child, {}).message()), HasSubstr("as a child of"));
  ASSERT_TRUE(world.engine().Detach(red, {}).ok());
  for (const pid_t pid : {red, child, blue}) world.Run(pid, {1}, 2);
  EXPECT_EQ(CountsOf(world.Fetch()), (Counts{{"start;blue_one", 2}}));
  world.Exit(blue);
  world.Pass(seconds(2));
  EXPECT_FALSE(world.engine().any_running());
}

TEST(AccessTest, AUserLosesAProcessAtTheExecThatGivesItPrivilege) {
  World world;
  const Caller user{Owner{1000, 1000}};
  const pid_t pid = world.Start("red");
  world.Change(pid, [&](ProcessState& it) { it.owner = user.restricted_to; });
  v1::AttachRequest request;
  request.set_pid(pid);
  ASSERT_TRUE(world.engine().Attach(request, user).ok());
  request.set_pid(world.Start("blue"));
  EXPECT_TRUE(absl::IsPermissionDenied(world.engine().Attach(request, user).status()));

  const pid_t child = world.Fork(pid);
  world.Change(child, [](ProcessState& it) { it.owner.reset(); });
  world.Exec(child, "blue");
  world.Run(child, {1}, 2);
  world.Run(pid, {1}, 3);
  const v1::Profile profile = world.Fetch({}, user);
  EXPECT_EQ(CountsOf(profile), (Counts{{"start;red_one", 3}}));
  EXPECT_THAT(NotesOf(profile), HasSubstr("leaves out 1 related process"));
}

TEST(StallTest, AProcessThatStallsCostsNoOtherASampleAndIsNamedOnceItAnswers) {
  World world;
  const pid_t healthy = world.StartAttached("red");
  const pid_t stuck = world.Start("blue");
  world.Change(stuck, [](ProcessState& it) { it.stalls = true; });
  ASSERT_TRUE(world.engine().AttachOwn(stuck).ok());
  for (int round = 0; round < 100; ++round) {
    world.Run(healthy, {1}, 10);
    world.Run(stuck, {1}, 10);
  }
  const v1::Profile of_healthy = world.Fetch(healthy);
  EXPECT_EQ(CountsOf(of_healthy), (Counts{{"start;red_one", 1000}}));
  EXPECT_THAT(of_healthy.header().notes(), IsEmpty());
  uint64_t truncated = 0;
  for (const auto& [stack, count] : CountsOf(world.Fetch(stuck))) {
    truncated += stack.starts_with("[Truncated]") ? count : 0;
  }
  EXPECT_EQ(truncated, 1000);

  world.Change(stuck, [](ProcessState& it) { it.stalls = false; });
  world.Pass(seconds(10));
  const MonoTime answered = world.Now();
  world.Run(stuck, {2}, 10);
  EXPECT_EQ(CountsOf(world.Fetch(stuck, {.from = answered})), (Counts{{"start;blue_two", 10}}));
}

}  // namespace
}  // namespace profd::testing
