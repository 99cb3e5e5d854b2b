#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/harness.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Diff : public ProfdTest {
 protected:
  // Each run is of another copy, at other addresses.
  void Record(const std::string& name, const Argv& work, const Argv& flags = kDenseSampling) {
    const Argv command = {"-o", name + ".profd", "--", Install("tests/programs/service", name)};
    OutputOf(Profd(flags + command + work), spawn_options_);
  }

  Outcome Compare(const Argv& arguments) {
    return RunToEnd(Profctl(Argv{"diff"} + arguments), spawn_options_);
  }
};

TEST_F(Diff, FindsARegressionAndFailsAboveTheLimit) {
  Record("old", {"100", "300", "0"});
  Record("new", {"300", "300", "0"});
  const Outcome plain = Compare({"old.profd", "new.profd"});
  EXPECT_EQ(plain.status, 0);
  EXPECT_THAT(plain.out, AllOf(ContainsRegex("grew +parse"), ContainsRegex("shrank +render")));

  const Outcome failed = Compare({"old.profd", "new.profd", "--fail-above", "10"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(failed.out, plain.out);
  EXPECT_THAT(failed.err, HasSubstr("grew by more than 10%"));
  EXPECT_EQ(Compare({"old.profd", "new.profd", "--fail-above=50%"}).status, 0);
  EXPECT_EQ(Compare({"old.profd", "old.profd", "--fail-above=0"}).status, 0);

  // In amounts, render did the same as before, and going back makes nothing slower.
  EXPECT_EQ(Compare({"new.profd", "old.profd", "--fail-above=10"}).status, 1);
  EXPECT_EQ(Compare({"new.profd", "old.profd", "--fail-above=10", "--absolute"}).status, 0);
}

TEST_F(Diff, ALongerRunOfTheSameWorkIsNoChange) {
  Record("short", {"60", "120", "0"});
  Record("long", {"180", "360", "0"});
  // The diff's own margin lets one false alarm in some hundreds through, so it gets a wider one.
  const double limit = std::hypot(ShareTolerance(33.3, 180 * kDenseSamplesPerMs),
                                  ShareTolerance(33.3, 540 * kDenseSamplesPerMs));
  const Outcome outcome =
      Compare({"short.profd", "long.profd", "--fail-above=" + std::to_string(limit)});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

TEST_F(Diff, SaysWhatIsWrong) {
  Record("cpu", {"20", "20", "0"});
  Record("heap", {"0", "0", "0"}, {"--native-alloc", "--alloc-interval=1"});
  scratch_.Write("junk.profd", "junk");
  const auto expect_error = [&](const Argv& arguments, int status, const std::string& text) {
    const Outcome outcome = Compare(arguments);
    EXPECT_EQ(outcome.status, status) << text;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(text));
  };
  expect_error({"cpu.profd", "heap.profd"}, 1,
               "cpu.profd is --kind=cpu, and heap.profd is --kind=native-alloc");
  expect_error({"cpu.profd", "junk.profd"}, 1, "junk.profd");
  expect_error({"cpu.profd", "cpu.profd", "--thread=nobody"}, 1, "cpu.profd: ");
  expect_error({"cpu.profd"}, 2, "two saved profiles");
  expect_error({"cpu.profd", "cpu.profd", "--fail-above=nan"}, 2, "--fail-above takes");
  expect_error({"cpu.profd", "cpu.profd", "-o", "out.json"}, 2, "text or html");
}

}  // namespace
}  // namespace profd::testing
