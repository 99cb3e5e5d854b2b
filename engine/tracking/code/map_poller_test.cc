#include "engine/tracking/code/map_poller.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>
#include <future>
#include <thread>

#include "base/io/file.h"
#include "engine/tracking/code/catch_up.h"
#include "tests/support/scratch.h"
#include "tests/support/subprocess.h"

namespace profd {
namespace {

// A program that has gone no further than to write a perf map, in a root of its own.
class Publisher {
 public:
  explicit Publisher(Duration burst = CodeFollower::kUsualBurst)
      : follower_(std::make_shared<CodeFollower>(Access(), started_, timeline_, burst)) {}

  void Append(const std::string& text) { ASSERT_TRUE(WriteAll(map_.get(), text).ok()); }

  // It takes `turns` to read, and names the code at 0x10 "first" at its start and "last" at its
  // end. Longer names make fewer lines, so that even a sanitizer's build reads them in one burst.
  void AppendBacklog(size_t turns, size_t name_bytes = 250) {
    std::string block;
    while (block.size() < kBlockBytes) block += "20 10 " + std::string(name_bytes, 'x') + "\n";
    Append("10 10 first\n");
    for (size_t turn = 0; turn < turns; ++turn) Append(block);
    Append("10 10 last\n");
  }

  std::string Owner(MonoTime time = Now()) const {
    const Ownership owner = timeline_->OwnerAt(0x10, time);
    if (owner.kind == Ownership::Kind::kNone) return "none";
    return owner.kind == Ownership::Kind::kOwned ? owner.code->name : "reused";
  }

  uint64_t unread_bytes() const { return follower_->Report().perf_map.value().unread_bytes; }
  const std::shared_ptr<CodeFollower>& follower() const { return follower_; }

  void Join(MapPoller& poller) {
    follower_->NoteChange();
    poller.Add(follower_);
    poller.Reconsider();
  }

 private:
  ProcessAccess Access() const {
    return {.root = std::make_shared<ScopedFd>(open(root_.path().c_str(), O_PATH)),
            .inner_pid = 7,
            .user = geteuid()};
  }

  const MonoTime started_ = Now();
  const testing::Scratch root_;
  const ScopedFd map_{open(root_.Write("tmp/perf-7.map", "").c_str(), O_WRONLY | O_APPEND)};
  const std::shared_ptr<CodeTimeline> timeline_ = std::make_shared<CodeTimeline>();
  const std::shared_ptr<CodeFollower> follower_;
};

TEST(CodeFollower, CatchUpReadsABacklogOfManyTurns) {
  Publisher large;
  large.AppendBacklog(8);
  CatchUpWithCode(std::array{large.follower().get()});
  EXPECT_EQ(large.Owner(), "last");
}

TEST(CodeFollower, CatchUpLeavesABacklogThatHasHadItsTimeAndNamesNothingFromIt) {
  Publisher greedy(/*burst=*/Duration::zero());
  Publisher modest;
  greedy.AppendBacklog(32);
  modest.Append("10 10 modest\n");
  CatchUpWithCode(std::array{greedy.follower().get(), modest.follower().get()});
  EXPECT_EQ(modest.Owner(), "modest");
  EXPECT_EQ(greedy.Owner(), "reused");
  EXPECT_GT(greedy.unread_bytes(), 0);

  MapPoller poller;
  greedy.Join(poller);
  testing::WaitUntil("the rest", [&] { return greedy.Owner() != "reused"; });
  EXPECT_EQ(greedy.Owner(), "last");
}

TEST(CodeFollower, ADroppedRegionIsReported) {
  Publisher publisher;
  publisher.Append("10 10 " + std::string(CodeTimeline::kLongestName + 1, 'x') + "\n");
  CatchUpWithCode(std::array{publisher.follower().get()});
  EXPECT_EQ(publisher.follower()->Report().perf_map.value().dropped_regions, 1);
}

TEST(CodeFollower, ATurnThatIsStalledEndsAndIsPaidFor) {
  Publisher publisher(/*burst=*/Duration::zero());
  std::promise<void> release;
  const MonoTime before = Now();
  publisher.follower()->Poll([&](const TargetFile&) {
    const auto stall = [released = release.get_future().share()] {
      released.wait();
      return true;
    };
    EXPECT_FALSE(UnlessStalled({}, stall));
    return false;
  });
  release.set_value();
  EXPECT_TRUE(publisher.follower()->is_costly());
  EXPECT_GT(publisher.follower()->due() - before, std::chrono::seconds(1));
}

TEST(MapPoller, AModestMapIsReadBetweenTheTurnsOfBacklogs) {
  std::array<Publisher, 2> greedy = {Publisher(Duration()), Publisher(Duration())};
  Publisher modest;
  for (Publisher& publisher : greedy) publisher.AppendBacklog(128, /*name_bytes=*/6);
  modest.Append("10 10 modest\n");
  MapPoller poller;
  for (Publisher& publisher : greedy) publisher.Join(poller);
  for (const Publisher& publisher : greedy) {
    testing::WaitUntil("a first turn", [&] { return publisher.Owner() != "none"; });
  }
  modest.Join(poller);
  testing::WaitUntil("the modest map", [&] { return modest.Owner() == "modest"; });
  for (const Publisher& publisher : greedy) EXPECT_GT(publisher.unread_bytes(), 0);
}

TEST(MapPoller, CodeInAQuietMapKeepsItsNameUntilJustBeforeItIsReplaced) {
  using std::chrono::milliseconds;
  Publisher publisher;
  MapPoller poller;
  publisher.Join(poller);
  // With no samples the map is not polled, so only the watch can tell how long it was quiet.
  testing::WaitUntil("a sleep that starts at once", [&] {
    publisher.Append("10 10 old\n");
    testing::WaitUntil("the old code", [&] { return publisher.Owner() == "old"; });
    std::this_thread::sleep_for(milliseconds(200));
    const MonoTime replaced = Now();
    publisher.Append("10 10 new\n");
    const MonoTime published = Now();
    testing::WaitUntil("the new code", [&] { return publisher.Owner() == "new"; });
    EXPECT_NE(publisher.Owner(published), "old");
    return publisher.Owner(replaced - milliseconds(25)) == "old";
  });
}

TEST(MapPoller, TheBacklogOfAProgramThatHasEndedIsStillRead) {
  Publisher publisher;
  publisher.AppendBacklog(8);
  publisher.follower()->Finish(/*program_ended=*/true);
  MapPoller poller;
  publisher.Join(poller);
  testing::WaitUntil("its end", [&] { return publisher.follower()->done(); });
  EXPECT_EQ(publisher.Owner(), "last");
}

}  // namespace
}  // namespace profd
