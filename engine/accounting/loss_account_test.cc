#include "engine/accounting/loss_account.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

class LossAccountTest : public ::testing::Test {
 protected:
  QuotaTable quotas_{LimitsFor(1024), SystemClock()};
  LossAccount account_;
};

TEST_F(LossAccountTest, WhatTheKernelTookAndNobodySawStaysUnexplained) {
  account_.Record(FromNanos(1), {.sampler = {.ring_full = 5}, .offered = 90, .least_taken = 100},
                  quotas_);
  EXPECT_EQ(account_.losses().unexplained(), 5);
  account_.Record(FromNanos(2), {.sampler = {.ring_full = 5}, .offered = 190}, quotas_);
  EXPECT_EQ(account_.taken(), 200);
  EXPECT_EQ(account_.losses().unexplained(), 5);
  account_.Clear();
  account_.Record(FromNanos(3), {.sampler = {.ring_full = 6, .discarded = 2}, .offered = 197},
                  quotas_);
  EXPECT_EQ(account_.taken(), 10);
  EXPECT_EQ(account_.losses().ring_full(), 1);
  EXPECT_EQ(account_.losses().untargeted(), 2);
  EXPECT_EQ(account_.losses().unexplained(), 0);
}

TEST_F(LossAccountTest, AProfileHasOnlyItsOwnQuotasDropsFromItsOwnWindow) {
  const auto greedy = quotas_.Create();
  const auto modest = quotas_.Create();
  account_.Record(FromNanos(10), {}, quotas_);
  greedy->Drop(&Drops::thinned);
  account_.Record(FromNanos(20), {}, quotas_);
  account_.Record(FromNanos(30), {}, quotas_);
  EXPECT_EQ(account_.losses().thinned(), 1);
  EXPECT_EQ(account_.Within({}, {greedy->id()}).thinned(), 1);
  EXPECT_EQ(account_.Within({}, {modest->id()}).thinned(), 0);
  EXPECT_EQ(account_.Within({.from = FromNanos(20)}, {greedy->id()}).thinned(), 0);
}

}  // namespace
}  // namespace profd
