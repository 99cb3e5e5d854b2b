#include "symbolizer/unwind/stack_continuer.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace profd {
namespace {

using std::chrono::microseconds;

// A stack of one word for each frame, of which a sample copies the inner half.
class StackContinuerTest : public ::testing::Test, public MemoryReader {
 protected:
  static constexpr VirtualAddress kBase = 0x10000;
  static constexpr uint64_t kRoot = 1;
  using Stack = std::array<uint64_t, 16>;

  static Stack Under(uint64_t caller, uint64_t recursion = 7) {
    Stack stack;
    stack.fill(recursion);
    stack[14] = caller;
    stack[15] = kRoot;
    return stack;
  }

  size_t Read(VirtualAddress /*address*/, std::span<uint8_t> out) const override {
    std::memcpy(out.data(), live_.data(), sizeof(live_));
    return sizeof(live_);
  }

  static WalkEnd Walk(const ThreadState& state, Chain& chain) {
    chain = {{0}, {kBase}};
    for (ByteReader words(state.stack); words.remaining() > 0;) {
      chain.frames.push_back(words.Read<uint64_t>());
      chain.stack_pointers.push_back(chain.stack_pointers.back() + 8);
    }
    return chain.frames.back() == kRoot ? WalkEnd::kComplete : WalkEnd::kCopyLimit;
  }

  // The caller that a sample of `sampled` is given if the stack is `read` after `delay`, or 0.
  uint64_t Continue(const Stack& sampled, const Stack& read, Duration delay = microseconds(500)) {
    ThreadState state{
        .stack = Bytes(reinterpret_cast<const uint8_t*>(sampled.data()), sizeof(sampled) / 2)};
    state.registers[kStackPointer] = kBase;
    live_ = read;
    const MonoTime time = now_ + microseconds(500);
    now_ = time + delay;
    std::vector<VirtualAddress> frames;
    return continuer_.Continue(state, time, {*this, now_, buffer_}, Walk, frames) ? frames[15] : 0;
  }

  void Settle(uint64_t caller) {
    for (int i = 0; i < 20; ++i) Continue(Under(caller), Under(caller));
    ASSERT_EQ(Continue(Under(caller), Under(caller)), caller);
  }

  StackContinuer continuer_;

 private:
  Stack live_{};
  MonoTime now_ = MonoTime(std::chrono::hours(1));
  std::vector<uint8_t> buffer_;
};

TEST_F(StackContinuerTest, OneLaterReadIsNotEnough) {
  EXPECT_EQ(Continue(Under(2), Under(2)), 0);
  Settle(2);
}

TEST_F(StackContinuerTest, ASampleAtAChangeOfCallerGetsNeither) {
  Settle(2);
  EXPECT_EQ(Continue(Under(2), Under(3)), 0);
  Settle(3);
}

TEST_F(StackContinuerTest, TheOverlapMustMatch) {
  Settle(2);
  EXPECT_EQ(Continue(Under(3, /*recursion=*/8), Under(2)), 0);
}

TEST_F(StackContinuerTest, ALongStallOrAShallowSampleBreaksTheEvidence) {
  Settle(2);
  EXPECT_EQ(Continue(Under(3), Under(2), std::chrono::milliseconds(100)), 0);
  Settle(2);
  continuer_.NoteWhole(std::vector<VirtualAddress>{5, kRoot});
  EXPECT_EQ(Continue(Under(3), Under(2)), 0);
}

TEST_F(StackContinuerTest, CallersThatComeAndGoBetweenReadsAreSeldomWrong) {
  std::minstd_rand random;
  constexpr int kSamples = 20'000;
  for (const double share : {0.5, 0.1, 0.01, 0.004, 0.001}) {
    continuer_ = {};
    const auto caller = [&]() -> uint64_t {
      return std::bernoulli_distribution(share)(random) ? 3 : 2;
    };
    int wrong = 0;
    for (int i = 0; i < kSamples; ++i) {
      const uint64_t truth = caller();
      const uint64_t given = Continue(Under(truth), Under(caller()));
      wrong += given != 0 && given != truth;
    }
    EXPECT_LT(wrong, 0.003 * kSamples) << share;
  }
}

}  // namespace
}  // namespace profd
