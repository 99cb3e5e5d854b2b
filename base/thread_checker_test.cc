#include "base/thread_checker.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

TEST(ThreadCheckerTest, OnlyTheFirstThreadMayGoOn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ThreadChecker checker;
  checker.Check();
  checker.Check();
  EXPECT_DEATH(std::thread([&] { checker.Check(); }).join(), "a thread that does not own");
}

}  // namespace
}  // namespace profd
