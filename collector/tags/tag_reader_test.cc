#include "collector/tags/tag_reader.h"

#include <atomic>
#include <latch>
#include <thread>

#include "collector/tags/sdk_testing.h"

namespace profd::testing {
namespace {

constexpr int kAllSwitches = PROFD_MAX_LOGS * PROFD_SWITCHES_PER_LOG;

SdkSegment Start() {
  profd_make_tag("start");
  return FindOwnSegment().value();
}

void Flicker(int switches) {
  for (int i = 0; i < switches; i += 2) const VmTagScope idle(PROFD_VM_IDLE);
}

SDK_TEST(TagReader, GivesTheTagsOfEachInstantInAnyOrder) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  std::vector<std::pair<MonoTime, std::string>> truth = {{Instant(), "///"}};
  {
    const TaskScope task(PROFD_TASK_MUTATOR);
    const VmTagScope managed(PROFD_VM_MANAGED);
    for (int i = 0; i < 500; ++i) {
      const std::string user = "request" + std::to_string(i % 7);
      const UserTagScope request(profd_make_tag(user.c_str()));
      truth.emplace_back(Instant(), "Managed//" + user + "/mutator");
      const VmTagScope entry(i % 2 ? profd_make_native_entry("f") : profd_make_runtime_entry("f"));
      truth.emplace_back(Instant(), (i % 2 ? "Native/f/" : "Runtime/f/") + user + "/mutator");
    }
    profd_set_vm_tag(profd_make_tag("Parse"));
    truth.emplace_back(Instant(), "Parse///mutator");
  }
  truth.emplace_back(Instant(), "///");
  for (const auto& [time, tags] : truth) ASSERT_EQ(TagsAt(reader, time), tags);
  std::ranges::reverse(truth);
  for (const auto& [time, tags] : truth) ASSERT_EQ(TagsAt(reader, time), tags);
  EXPECT_EQ(TagsAt(reader, truth[1].first, gettid() + 1), "///");
  EXPECT_EQ(TagsAt(reader, Now() + std::chrono::hours(1)), "?//?/?");
}

SDK_TEST(TagReader, StopsLoggingForAReaderThatNeverComesAndServesALateOne) {
  SdkSegment segment = Start();
  Flicker(kAllSwitches);
  EXPECT_EQ(segment.header().lease, 0);
  const MonoTime unwatched = Instant();
  profd_set_user_tag(profd_make_tag("current"));

  TagReader reader(segment);
  const MonoTime watched = Instant();
  EXPECT_EQ(TagsAt(reader, watched), "//current/");
  profd_set_user_tag(profd_make_tag("next"));
  EXPECT_EQ(TagsAt(reader, Instant()), "//next/");
  EXPECT_EQ(TagsAt(reader, watched), "//current/");
  EXPECT_EQ(TagsAt(reader, unwatched), "?//?/?");
}

SDK_TEST(TagReader, EveryReaderNoticesALapsedLease) {
  SdkSegment segment = Start();
  SdkSegment other_segment = FindOwnSegment().value();
  TagReader reader(segment);
  TagReader other(other_segment);
  profd_set_vm_tag(PROFD_VM_VM);
  EXPECT_EQ(TagsAt(reader, Instant()), "VM///");
  EXPECT_EQ(TagsAt(other, Instant()), "VM///");

  WritableHeader(segment).lease = ToNanos(Instant());
  profd_set_vm_tag(PROFD_VM_IDLE);
  EXPECT_EQ(segment.header().lease, 0);
  const MonoTime unlogged = Instant();
  profd_set_vm_tag(PROFD_VM_EMBEDDER);
  for (TagReader* each : {&reader, &other}) {
    EXPECT_EQ(TagsAt(*each, unlogged), "?//?/?");
    EXPECT_EQ(TagsAt(*each, Instant()), "Embedder///");
  }
}

SDK_TEST(TagReader, AnOverrunLosesTheOldestTags) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  profd_set_user_tag(profd_make_tag("first"));
  const MonoTime first = Instant();
  profd_set_user_tag(profd_make_tag("second"));
  const MonoTime second = Instant();
  profd_set_user_tag(profd_make_tag("third"));
  EXPECT_EQ(TagsAt(reader, second), "//second/");
  Flicker(kAllSwitches + 1000);
  // Overwritten after the reader's scan, and before its next.
  EXPECT_EQ(TagsAt(reader, first), "?//?/?");
  EXPECT_EQ(TagsAt(reader, Instant()), "//third/");
  EXPECT_EQ(TagsAt(reader, second), "?//?/?");
}

SDK_TEST(TagReader, IsRightOrLostWhileThreadsRaceIt) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  std::mutex mutex;
  std::vector<std::tuple<pid_t, MonoTime, std::string>> samples;
  std::atomic<bool> stop = false;
  const auto work = [&] {
    for (int i = 0; !stop; ++i) {
      const std::string name = std::to_string(gettid()) + "-" + std::to_string(i % 50);
      const UserTagScope tag(profd_make_tag(name.c_str()));
      Flicker(i % 700);
      const MonoTime time = Instant();
      const std::lock_guard lock(mutex);
      samples.emplace_back(gettid(), time, "//" + name + "/");
    }
  };
  std::array threads = {std::thread(work), std::thread(work), std::thread(work)};
  for (int right = 0; right < 3000 && !::testing::Test::HasFailure();) {
    std::unique_lock lock(mutex);
    const auto batch = std::exchange(samples, {});
    lock.unlock();
    for (const auto& [tid, time, expected] : batch) {
      const std::string tags = TagsAt(reader, time, tid);
      if (tags == "?//?/?") continue;
      EXPECT_EQ(tags, expected);
      ++right;
    }
    std::this_thread::yield();
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
}

SDK_TEST(TagReader, KeepsAThreadsTagsThroughItsDestructorsAndReusesItsLog) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  pthread_key_t key;
  pthread_key_create(&key, [](void* time) { *static_cast<MonoTime*>(time) = Instant(); });
  for (int i = 0; i < PROFD_MAX_LOGS + 100; ++i) {
    pid_t tid = 0;
    MonoTime exiting;
    std::thread([&] {
      tid = gettid();
      profd_set_task(PROFD_TASK_SWEEPER);
      pthread_setspecific(key, &exiting);
    }).join();
    ASSERT_EQ(TagsAt(reader, exiting, tid), "///sweeper");
    ASSERT_EQ(TagsAt(reader, Instant(), tid), "///");
  }
}

SDK_TEST(TagReader, AThreadThatFindsNoRoomIsLostUntilItDoes) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  std::latch tagged(PROFD_MAX_LOGS);
  std::latch done(1);
  std::vector<std::jthread> crowd(PROFD_MAX_LOGS);
  for (std::jthread& thread : crowd) {
    thread = std::jthread([&] {
      profd_set_task(PROFD_TASK_OTHER);
      tagged.count_down();
      done.wait();
    });
  }
  tagged.wait();
  profd_set_vm_tag(PROFD_VM_VM);
  const MonoTime crowded = Instant();
  EXPECT_EQ(TagsAt(reader, crowded), "?//?/?");
  done.count_down();
  crowd.clear();
  EXPECT_EQ(profd_set_vm_tag(PROFD_VM_IDLE), PROFD_VM_VM);
  EXPECT_EQ(TagsAt(reader, Instant()), "Idle///");
  EXPECT_EQ(TagsAt(reader, crowded), "?//?/?");
  EXPECT_EQ(TagsAt(reader, Instant(), gettid() + 1), "///");
}

SDK_TEST(TagReader, ATagThatHasNoNameIsLostAlone) {
  SdkSegment segment = Start();
  TagReader reader(segment);
  const profd_tag kept = profd_make_tag("kept");
  int made = 0;
  while (profd_make_tag(std::to_string(made).c_str()) != PROFD_TAG_UNKNOWN) ++made;
  EXPECT_GT(made, 40'000);
  EXPECT_EQ(segment.header().names_dropped, 1);
  EXPECT_EQ(profd_make_tag("kept"), kept);
  profd_set_user_tag(kept);
  for (const profd_tag bad : {profd_make_tag("too late"), kept + 1, 63U, UINT32_MAX}) {
    profd_set_vm_tag(bad);
    EXPECT_EQ(TagsAt(reader, Instant()), "?//kept/") << bad;
  }
}

}  // namespace
}  // namespace profd::testing
