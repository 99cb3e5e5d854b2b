#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/testing/world.h"

namespace profd::testing {
namespace {

using std::chrono::seconds;
using ::testing::HasSubstr;

v1::FetchRequest PageFaults() {
  v1::FetchRequest request;
  request.set_kind(v1::KIND_EVENT);
  request.set_event("page-faults");
  return request;
}

size_t OpenEvents(World& world) {
  size_t open = 0;
  world.Change([&](Kernel& kernel) {
    open = std::ranges::count_if(kernel.events, [](const auto& it) { return !it.expired(); });
  });
  return open;
}

TEST(EventSourceTest, SamplesOnlyItsOwnEventAndOnlyDuringTheFetch) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.Event(pid, "page-faults", {3}, 1000);
  world.clock().DuringNextSleep([&] {
    world.Run(pid, {3}, 5);
    world.Event(pid, "page-faults", {1}, 40);
    world.Event(pid, "cycles", {1}, 1000);
    world.Map(pid, "blue");
    world.Event(pid, "page-faults", {1, 2}, 2);
  });
  const v1::Profile profile = world.Fetch(PageFaults());
  EXPECT_EQ(WeightsOf(profile), (Counts{{"start;red_one", 40}, {"start;blue_one;blue_two", 2}}));
  EXPECT_EQ(profile.header().sample_type().name(), "page-faults");
  EXPECT_EQ(profile.header().sample_type().unit(), "count");
  EXPECT_EQ(profile.header().total_weight(), 42);
  EXPECT_EQ(NotesOf(profile), "");
  EXPECT_EQ(OpenEvents(world), 0);
  EXPECT_EQ(CountsOf(world.Fetch()), (Counts{{"start;red_three", 5}}));
}

TEST(EventSourceTest, AChildIsCountedOnceAndOutlivesItsParent) {
  World world;
  ASSERT_TRUE(world.engine().KeepWatching(PageFaults()).ok());
  const pid_t parent = world.Start("red");
  const pid_t old_child = world.Fork(parent);
  ASSERT_TRUE(world.engine().AttachOwn(parent).ok());
  const pid_t new_child = world.Fork(parent);
  world.Exit(parent);
  world.Pass(seconds(3));
  world.Event(old_child, "page-faults", {1}, 3);
  world.Exec(new_child, "blue");
  world.Event(new_child, "page-faults", {2}, 4);
  EXPECT_EQ(WeightsOf(world.Fetch(PageFaults())),
            (Counts{{"start;red_one", 3}, {"start;blue_two", 4}}));
  world.engine().DetachAll();
  EXPECT_EQ(OpenEvents(world), 0);
}

TEST(EventSourceTest, LostSamplesAreCounted) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.clock().DuringNextSleep([&] {
    world.set_loses_samples(true);
    world.Event(pid, "page-faults", {1}, 40);
  });
  EXPECT_EQ(world.Fetch(PageFaults()).header().losses().ring_full(), 1);
  EXPECT_EQ(world.Fetch().header().losses().ring_full(), 0);
}

TEST(EventSourceTest, TheKernelsPausesAreCounted) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.clock().DuringNextSleep([&] {
    world.Event(pid, "page-faults", {1}, 40);
    world.Change([](Kernel& kernel) { kernel.losses.event_throttles += 2; });
  });
  const v1::Profile profile = world.Fetch(PageFaults());
  EXPECT_EQ(profile.header().losses().throttles(), 2);
  EXPECT_THAT(NotesOf(profile), HasSubstr("The kernel paused sampling"));
  EXPECT_EQ(world.Fetch().header().losses().throttles(), 0);
}

TEST(EventSourceTest, ARefusalIsAnErrorAndNoEmptyProfile) {
  World world;
  world.StartAttached("red");
  world.Change([](Kernel& it) { it.event_refusal = absl::FailedPreconditionError("no counter"); });
  FetchObserver observer;
  EXPECT_EQ(world.engine().Fetch(PageFaults(), {}, observer).status(),
            absl::FailedPreconditionError("cannot sample page-faults: no counter"));
}

TEST(EventSourceTest, EventsWithoutASampleAreNoted) {
  World world;
  const pid_t pid = world.StartAttached("red");
  world.clock().DuringNextSleep([&] {
    world.Event(pid, "page-faults", {1}, 40);
    world.Change([](Kernel& kernel) { kernel.events.back().lock()->counted += 2000; });
  });
  EXPECT_THAT(
      NotesOf(world.Fetch(PageFaults())),
      HasSubstr("had 2,040 page-faults while they were watched, but samples stand for only 40."));
  world.clock().DuringNextSleep([&] { world.Event(pid, "page-faults", {1}, 40); });
  EXPECT_EQ(NotesOf(world.Fetch(PageFaults())), "");
}

TEST(EventSourceTest, AFloodSlowsDownOnlyItsOwnGroup) {
  World world;
  ASSERT_TRUE(world.engine().KeepWatching(PageFaults()).ok());
  const pid_t calm = world.StartAttached("red");
  const pid_t busy = world.StartAttached("blue");
  const pid_t child = world.Fork(busy);
  // 100,000 a second, where two CPUs may have 2,000.
  for (int sample = 0; sample < 2001; ++sample) {
    world.Event(child, "page-faults", {1}, 1);
    world.Pass(std::chrono::microseconds(8));
  }
  std::map<pid_t, uint64_t> periods;
  // The first call drains the samples, and the second comes after the tick that answers them.
  for (int call = 0; call < 2; ++call) world.engine().Status({});
  world.Change([&](Kernel& kernel) {
    for (const auto& each : kernel.events) {
      if (const auto open = each.lock()) periods[*open->pids.begin()] = open->request.period;
    }
  });
  EXPECT_EQ(periods, (std::map<pid_t, uint64_t>{{calm, 0}, {busy, 50}, {child, 50}}));
  const v1::Profile profile = world.Fetch(PageFaults());
  EXPECT_EQ(profile.header().total_weight(), 2001);
  EXPECT_THAT(NotesOf(profile), HasSubstr("one in every 50 page-faults"));
}

TEST(EventSourceTest, AGroupWithTooManyThreadsIsRefusedAloneAndOnlyForThatFetch) {
  World world({}, /*max_descriptors=*/1024);
  const pid_t large = world.StartAttached("red");
  const pid_t small = world.StartAttached("blue");
  for (int thread = 0; thread < 64; ++thread) world.StartThread(large);
  world.clock().DuringNextSleep([&] { world.Event(small, "page-faults", {1}, 3); });
  const v1::Profile profile = world.Fetch(PageFaults());
  EXPECT_EQ(WeightsOf(profile), (Counts{{"start;blue_one", 3}}));
  EXPECT_THAT(NotesOf(profile), HasSubstr(std::to_string(large) + " are not seen: too many"));

  world.Change(large, [](ProcessState& it) { it.names.erase(it.names.rbegin()->first); });
  world.clock().DuringNextSleep([&] { world.Event(large, "page-faults", {1}, 4); });
  const v1::Profile next = world.Fetch(PageFaults());
  EXPECT_EQ(WeightsOf(next), (Counts{{"start;red_one", 4}}));
  EXPECT_EQ(NotesOf(next), "");
}

TEST(EventSourceTest, AProcessThatRunsASetuidProgramGetsNewEvents) {
  World world;
  ASSERT_TRUE(world.engine().KeepWatching(PageFaults()).ok());
  const pid_t pid = world.Start("red");
  world.Change(pid, [](ProcessState& it) { it.owner = Owner{1000, 1000}; });
  ASSERT_TRUE(world.engine().AttachOwn(pid).ok());
  world.Change([](Kernel& kernel) { kernel.events.back().lock()->pids.clear(); });
  world.Change(pid, [](ProcessState& it) { it.owner.reset(); });
  world.Exec(pid, "blue");
  world.engine().Status({});
  world.Event(pid, "page-faults", {1}, 3);
  EXPECT_EQ(WeightsOf(world.Fetch(PageFaults())), (Counts{{"start;blue_one", 3}}));
}

TEST(EventSourceTest, AFewSamplesTakeLittleOfTheBufferFromOtherKinds) {
  World world({.buffer_bytes = 1 << 20});
  const pid_t pid = world.StartAttached("red");
  world.Run(pid, {1}, 45'000);
  world.clock().DuringNextSleep([&] { world.Event(pid, "page-faults", {1}, 3); });
  ASSERT_EQ(world.Fetch(PageFaults()).header().total_weight(), 3);
  EXPECT_EQ(CountsOf(world.Fetch()), (Counts{{"start;red_one", 45'000}}));
}

TEST(RuntimeTest, AnInterpreterGetsItsFramesAndTagsAndKeepsThemAfterItsExit) {
  World world;
  const pid_t pid = world.StartAttached("toy");
  world.Change(pid, [](ProcessState& it) { it.memory = "first"; });
  world.Run(pid, {1, 2}, 3);
  world.Pass(seconds(2));
  // Another function takes its place.
  world.Change(pid, [](ProcessState& it) { it.memory = "second"; });
  world.Run(pid, {1, 2}, 4);
  world.Pass(seconds(2));
  world.Exit(pid);

  const v1::Profile profile = world.Fetch();
  EXPECT_EQ(CountsOf(profile), (Counts{{"start;toy_one;first", 3}, {"start;toy_one;second", 4}}));
  EXPECT_EQ(profile.processes(0).runtime(), "toy");
  EXPECT_EQ(profile.contexts(0).vm_tag(), "Toy");
  EXPECT_EQ(profile.contexts(0).user_tag(), "Playing");
  world.Change([](Kernel& kernel) { EXPECT_TRUE(kernel.probed.empty()); });
}

TEST(RuntimeTest, NamesThatMayComeFromAPrivilegedProgramAreHiddenFromItsStarter) {
  World world;
  const Caller user{Owner{1000, 1000}};
  const pid_t pid = world.Start("toy");
  world.Change(pid, [&](ProcessState& it) { it.owner = user.restricted_to; });
  v1::AttachRequest request;
  request.set_pid(pid);
  ASSERT_TRUE(world.engine().Attach(request, user).ok());
  world.Change(pid, [](ProcessState& it) { it.memory = "secret"; });
  world.Run(pid, {1, 2}, 3);
  world.Change(pid, [](ProcessState& it) { it.owner.reset(); });
  world.Exec(pid, "blue");
  world.Pass(seconds(2));

  EXPECT_EQ(CountsOf(world.Fetch()), (Counts{{"start;toy_one;secret", 3}}));
  EXPECT_THAT([&] { world.Fetch({}, user); },
              ::testing::ThrowsMessage<std::exception>(HasSubstr("PERMISSION_DENIED")));
}

}  // namespace
}  // namespace profd::testing
