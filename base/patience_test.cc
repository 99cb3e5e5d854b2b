#include "base/patience.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/scoped_fd.h"

namespace profd {
namespace {

using std::chrono_literals::operator""ms;

class PatienceTest : public ::testing::Test {
 protected:
  ~PatienceTest() override { LetCallsReturn(); }

  // A call that sleeps until LetCallsReturn.
  auto Stall() const {
    return [released = released_] {
      released.wait();
      return 0;
    };
  }

  bool LeaveBehind(Party party) const {
    Patience brief(party, 1ms);
    return !brief.Run(Stall());
  }

  void LetCallsReturn() {
    release_ = {};
    while (Patience::CallsLeftBehind() > 0) std::this_thread::sleep_for(1ms);
  }

  const Party party_ = Party::OfProcess(1);

 private:
  std::promise<void> release_;
  const std::shared_future<void> released_ = release_.get_future().share();
};

TEST_F(PatienceTest, ACallRunsOnAnotherThreadUnlessPatienceIsEndless) {
  EXPECT_NE(UnlessStalled(party_, gettid).value(), gettid());
  const DirectCalls direct;
  EXPECT_EQ(UnlessStalled(party_, gettid), gettid());
}

TEST_F(PatienceTest, AStalledCallIsLeftBehindAndCounted) {
  Patience patience(party_, 20ms);
  const Patience::Scope scope(patience);
  const StallWatch watch;
  const absl::Status status = FailIfStalled(party_, "/mnt", [stall = Stall()] {
    stall();
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::DeadlineExceededError("/mnt does not answer"));
  EXPECT_GE(patience.waited(), 20ms);
  EXPECT_TRUE(watch.stalled());
  EXPECT_FALSE(StallWatch().stalled());
  EXPECT_EQ(Patience::CallsLeftBehind(), 1);
}

TEST_F(PatienceTest, OnlyThePartyThatStalledIsRefusedAndOnlyUntilItsCallReturns) {
  ASSERT_TRUE(LeaveBehind(party_));
  EXPECT_FALSE(UnlessStalled(party_, gettid));
  EXPECT_TRUE(UnlessStalled(Party::OfProcess(2), gettid));
  EXPECT_TRUE(UnlessStalled(Party::OfDevice(1), gettid));
  EXPECT_EQ(Patience::CallsLeftBehind(), 1);
  LetCallsReturn();
  EXPECT_TRUE(UnlessStalled(party_, gettid));
}

TEST_F(PatienceTest, ACallThatIsLeftBehindKeepsWhatItOwnsUntilItReturns) {
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> watched = owned;
  Patience brief(party_, 1ms);
  ASSERT_FALSE(brief.Run([owned = std::move(owned), stall = Stall()] { *owned = stall(); }));
  EXPECT_FALSE(watched.expired());
  LetCallsReturn();
  EXPECT_TRUE(watched.expired());
}

TEST_F(PatienceTest, ManyShortSleepsUseItUp) {
  Patience patience(party_, 50ms);
  int calls = 0;
  while (calls <= 10 && patience.Run([] { std::this_thread::sleep_for(5ms); })) ++calls;
  EXPECT_LE(calls, 10);
  EXPECT_GE(patience.waited(), 50ms);
}

TEST_F(PatienceTest, ACallThatComputesIsWaitedFor) {
  const auto compute = [] {
    const Duration end = CpuTime() + 30ms;
    while (CpuTime() < end) continue;
  };
  // A page fault may put any call to sleep, so one attempt in several must do.
  bool has_returned = false;
  for (pid_t attempt = 1; attempt <= 5 && !has_returned; ++attempt) {
    has_returned = Patience(Party::OfProcess(attempt), 1ms).Run(compute);
  }
  EXPECT_TRUE(has_returned);
}

TEST_F(PatienceTest, ScopesNest) {
  Patience outer(party_, 1ms);
  Patience inner(party_, Patience::kEndless);
  const Patience::Scope outer_scope(outer);
  {
    const Patience::Scope inner_scope(inner);
    EXPECT_TRUE(Patience::IsEndless());
  }
  EXPECT_EQ(Patience::Current(), &outer);
}

TEST_F(PatienceTest, ThreadsGetTheirOwnResultsWhileOthersStall) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 1; thread <= 4; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < 100; ++i) {
          if (i % 25 == 0) LeaveBehind(Party::OfDevice(100 * thread + i));
          const std::string text = std::to_string(1000 * thread + i);
          right +=
              UnlessStalled(Party::OfProcess(thread), [text] { return text + "!"; }) == text + "!";
        }
      });
    }
  }
  EXPECT_EQ(right, 400);
  EXPECT_EQ(Patience::CallsLeftBehind(), 16);
}

TEST_F(PatienceTest, DescriptorsAreClosedInTheBackground) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const ScopedFd reading(ends[0]);
  for (int i = 0; i < 20; ++i) CloseInBackground(Party::OfDevice(i % 3), dup(ends[1]));
  CloseInBackground(party_, ends[1]);
  char byte = 0;
  EXPECT_EQ(read(reading.get(), &byte, 1), 0);
}

}  // namespace
}  // namespace profd
