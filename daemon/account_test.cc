#include "daemon/account.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

class AccountTest : public ::testing::Test {
 protected:
  Shares shares_{LimitsFor(1024)};
  Account account_;
};

TEST_F(AccountTest, WhatTheKernelTookAndNobodySawStaysUnexplained) {
  account_.Record(FromNanos(1), {.sampler = {.ring_full = 5}, .offered = 90, .least_taken = 100},
                  shares_);
  EXPECT_EQ(account_.losses().unexplained(), 5);
  account_.Record(FromNanos(2), {.sampler = {.ring_full = 5}, .offered = 190}, shares_);
  EXPECT_EQ(account_.taken(), 200);
  EXPECT_EQ(account_.losses().unexplained(), 5);
  account_.Clear();
  account_.Record(FromNanos(3), {.sampler = {.ring_full = 6, .discarded = 2}, .offered = 197},
                  shares_);
  EXPECT_EQ(account_.taken(), 10);
  EXPECT_EQ(account_.losses().ring_full(), 1);
  EXPECT_EQ(account_.losses().untargeted(), 2);
  EXPECT_EQ(account_.losses().unexplained(), 0);
}

TEST_F(AccountTest, AProfileHasOnlyItsOwnSharesDropsFromItsOwnWindow) {
  const auto greedy = shares_.Create();
  const auto modest = shares_.Create();
  account_.Record(FromNanos(10), {}, shares_);
  greedy->Drop(&Drops::thinned);
  account_.Record(FromNanos(20), {}, shares_);
  account_.Record(FromNanos(30), {}, shares_);
  EXPECT_EQ(account_.losses().thinned(), 1);
  EXPECT_EQ(account_.Within({}, {greedy->id()}).thinned(), 1);
  EXPECT_EQ(account_.Within({}, {modest->id()}).thinned(), 0);
  EXPECT_EQ(account_.Within({.from = FromNanos(20)}, {greedy->id()}).thinned(), 0);
}

}  // namespace
}  // namespace profd
