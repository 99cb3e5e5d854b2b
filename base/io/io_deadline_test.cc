#include "base/io/io_deadline.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/io/scoped_fd.h"

namespace profd {
namespace {

using std::chrono_literals::operator""ms;

class IoDeadlineTest : public ::testing::Test {
 protected:
  ~IoDeadlineTest() override { LetCallsReturn(); }

  // A call that sleeps until LetCallsReturn.
  auto Stall() const {
    return [released = released_] {
      released.wait();
      return 0;
    };
  }

  bool LeaveBehind(IoKey io_key) const {
    IoDeadline brief(io_key, 1ms);
    return !brief.Run(Stall());
  }

  void LetCallsReturn() {
    release_ = {};
    while (IoDeadline::CallsLeftBehind() > 0) std::this_thread::sleep_for(1ms);
  }

  const IoKey io_key_ = IoKey::OfProcess(1);

 private:
  std::promise<void> release_;
  const std::shared_future<void> released_ = release_.get_future().share();
};

TEST_F(IoDeadlineTest, ACallRunsOnAnotherThreadUnlessItHasNoDeadline) {
  EXPECT_NE(UnlessStalled(io_key_, gettid).value(), gettid());
  const DirectCalls direct;
  EXPECT_EQ(UnlessStalled(io_key_, gettid), gettid());
}

TEST_F(IoDeadlineTest, AStalledCallIsLeftBehindAndCounted) {
  IoDeadline deadline(io_key_, 20ms);
  const IoDeadline::Scope scope(deadline);
  const StallWatch watch;
  const absl::Status status = FailIfStalled(io_key_, "/mnt", [stall = Stall()] {
    stall();
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::DeadlineExceededError("/mnt does not answer"));
  EXPECT_GE(deadline.waited(), 20ms);
  EXPECT_TRUE(watch.stalled());
  EXPECT_FALSE(StallWatch().stalled());
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 1);
}

TEST_F(IoDeadlineTest, OnlyTheKeyThatStalledIsRefusedAndOnlyUntilItsCallReturns) {
  ASSERT_TRUE(LeaveBehind(io_key_));
  EXPECT_FALSE(UnlessStalled(io_key_, gettid));
  EXPECT_TRUE(UnlessStalled(IoKey::OfProcess(2), gettid));
  EXPECT_TRUE(UnlessStalled(IoKey::OfDevice(1), gettid));
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 1);
  LetCallsReturn();
  EXPECT_TRUE(UnlessStalled(io_key_, gettid));
}

TEST_F(IoDeadlineTest, ACallThatIsLeftBehindKeepsWhatItOwnsUntilItReturns) {
  auto owned = std::make_shared<int>();
  const std::weak_ptr<int> watched = owned;
  IoDeadline brief(io_key_, 1ms);
  ASSERT_FALSE(brief.Run([owned = std::move(owned), stall = Stall()] { *owned = stall(); }));
  EXPECT_FALSE(watched.expired());
  LetCallsReturn();
  EXPECT_TRUE(watched.expired());
}

TEST_F(IoDeadlineTest, ManyShortSleepsUseItUp) {
  IoDeadline deadline(io_key_, 50ms);
  int calls = 0;
  while (calls <= 10 && deadline.Run([] { std::this_thread::sleep_for(5ms); })) ++calls;
  EXPECT_LE(calls, 10);
  EXPECT_GE(deadline.waited(), 50ms);
}

TEST_F(IoDeadlineTest, ACallThatComputesIsWaitedFor) {
  const auto compute = [] {
    const Duration end = CpuTime() + 30ms;
    while (CpuTime() < end) continue;
  };
  // The first call takes the page faults, which could put the second to sleep.
  ASSERT_TRUE(IoDeadline(io_key_, IoDeadline::kUsual).Run(compute));
  EXPECT_TRUE(IoDeadline(io_key_, 1ms).Run(compute));
}

TEST_F(IoDeadlineTest, ScopesNest) {
  IoDeadline outer(io_key_, 1ms);
  IoDeadline inner(io_key_, IoDeadline::kEndless);
  const IoDeadline::Scope outer_scope(outer);
  {
    const IoDeadline::Scope inner_scope(inner);
    EXPECT_TRUE(IoDeadline::IsEndless());
  }
  EXPECT_EQ(IoDeadline::Current(), &outer);
}

TEST_F(IoDeadlineTest, ThreadsGetTheirOwnResultsWhileOthersStall) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 1; thread <= 4; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < 100; ++i) {
          if (i % 25 == 0) LeaveBehind(IoKey::OfDevice(100 * thread + i));
          const std::string text = std::to_string(1000 * thread + i);
          right +=
              UnlessStalled(IoKey::OfProcess(thread), [text] { return text + "!"; }) == text + "!";
        }
      });
    }
  }
  EXPECT_EQ(right, 400);
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 16);
}

TEST_F(IoDeadlineTest, DescriptorsAreClosedInTheBackground) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const ScopedFd reading(ends[0]);
  for (int i = 0; i < 20; ++i) CloseInBackground(IoKey::OfDevice(i % 3), dup(ends[1]));
  CloseInBackground(io_key_, ends[1]);
  char byte = 0;
  EXPECT_EQ(read(reading.get(), &byte, 1), 0);
}

}  // namespace
}  // namespace profd
