// A jitdump is followed live, from JITs that profd knows nothing of.

#include <sys/stat.h>

#include <fstream>

#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class JitDumpTest : public RuntimeTest {
 protected:
  void Start(const std::string& clock) {
    dumper_ = &Profile({Install("tests/runtimes/dumper"), clock});
    AwaitChain("looper;old_leaf");
  }

  // The record of the change stays half written for 200 samples. Returns the time of the change.
  uint64_t ReplaceLeaf() {
    dumper_->Tell();
    const uint64_t micros = std::stoull(dumper_->Await("replaced at ")) / 1000;
    AwaitSamples(Status().samples_taken() + 200);
    dumper_->Tell();
    dumper_->Await("published");
    return micros;
  }

  void ExpectNamesToChangeOnTime(const std::string& clock) {
    Start(clock);
    const uint64_t micros = ReplaceLeaf();
    // An interrupt gives `looper` a callee in the kernel.
    const Folded after =
        Fetch({"--from", std::to_string(micros + 100) + "us"}).Without("Kernel").With("looper;*");
    EXPECT_EQ(after.PercentWith("new_leaf"), 100) << after;
    EXPECT_GT(Fetch().With("old_leaf").total(), 0);
    EXPECT_EQ(Advice(), "");
  }

  std::string Path() { return scratch_.PathOf("jit-" + PidOf(*dumper_) + ".dump"); }

  Subprocess* dumper_ = nullptr;
};
WITH_BOTH_EVENTS(JitDumpTest);

using JitDumpPerThreadTest = JitDumpTest;
WITH_EVENTS(JitDumpPerThreadTest, "PerThread");

TEST_P(JitDumpTest, MonotonicStamps) { ExpectNamesToChangeOnTime("monotonic"); }
TEST_P(JitDumpTest, CycleStamps) { ExpectNamesToChangeOnTime("cycles"); }
TEST_P(JitDumpPerThreadTest, MislabelledStamps) { ExpectNamesToChangeOnTime("mislabelled"); }

TEST_P(JitDumpPerThreadTest, WithoutStampsNoOwnerIsGuessedAndThereIsAWarning) {
  Start("zeros");
  const Folded after = Fetch({"--from", std::to_string(ReplaceLeaf()) + "us"});
  EXPECT_EQ(after.With("old_leaf").total(), 0) << after;
  EXPECT_GT(after.With("looper;[Reused]*").total(), 0) << after;
  EXPECT_THAT(Advice(), HasSubstr("no known clock"));
  AwaitChain("new_leaf");
}

TEST_P(JitDumpPerThreadTest, ItsUnwindTablesLeadToTheCallerAndItsLinesGetTheTicks) {
  Start("monotonic");
  const Folded profile = FetchFresh(300);
  EXPECT_GE(profile.Complete().With("EnterGenerated;looper").total(), 0.99 * profile.total())
      << profile;
  EXPECT_THAT(Prose({"annotate", "old_leaf"}), HasSubstr("/src/leaf.toy"));
  const v1::Profile message = FetchMessage();
  for (const v1::LineTicks& line : FunctionNamed(message, "old_leaf")->lines()) {
    EXPECT_EQ(line.ticks().exclusive() > profile.total() / 2, line.line() == 11) << line.line();
  }
}

TEST_P(JitDumpPerThreadTest, GarbageIsCountedAndLaterRecordsAreUsed) {
  Start("monotonic");
  std::ofstream(Path(), std::ios::app) << std::string(1001, '\xa5');
  ReplaceLeaf();
  AwaitChain("looper;new_leaf");
  EXPECT_EQ(Status().targets(0).jitdump().malformed_lines(), 1);
  EXPECT_THAT(Prose({"status"}), HasSubstr("1 malformed and skipped"));
}

TEST_P(JitDumpTest, AThirdUsersDumpIsNotUsed) {
  REQUIRE_ROOT();
  dumper_ = &StartReady({Install("tests/runtimes/dumper"), "monotonic"});
  ASSERT_EQ(chown(Path().c_str(), 4242, 4242), 0);
  ASSERT_EQ(chmod(Path().c_str(), 0644), 0);
  AttachTo(*dumper_);
  dumper_->Tell();
  AwaitChain("[Collected]*");
  EXPECT_THAT(Advice(), HasSubstr("user 4242"));
}

class JitsTest : public RuntimeTest {
 protected:
  void ExpectAllToBeNamed() {
    AwaitChain("caller;in_sdk");
    const Folded profile = FetchFresh(400).Without("Kernel").With("caller;*");
    for (const char* leaf : {"in_both", "in_map", "in_second_dump", "in_sdk"}) {
      EXPECT_GT(profile.EndingIn(leaf).total(), 0) << leaf << profile;
    }
    EXPECT_EQ(profile.PercentWith("caller;in_*"), 100) << profile;
    EXPECT_THAT(Prose({"annotate", "in_both"}), HasSubstr("/src/both.toy"));
    EXPECT_EQ(Status().targets(0).jitdump().lines(), 2);
    EXPECT_THAT(Prose({"status"}), HasSubstr("-second.dump"));
  }
};
WITH_BOTH_EVENTS(JitsTest);

TEST_P(JitsTest, EverySourceOfNamesIsFollowed) {
  Profile({Install("tests/runtimes/jits"), "together"});
  ExpectAllToBeNamed();
}

TEST_P(JitsTest, EverySourceOfNamesIsFoundAtAnAttach) {
  Subprocess& jits = StartReady({Install("tests/runtimes/jits"), "together"});
  jits.Tell();
  jits.Await("published");
  AttachTo(jits);
  ExpectAllToBeNamed();
}

TEST_P(JitsTest, CodeThatIsReplacedAtOnceHasItsCallerOrIsTruncated) {
  Profile({Install("tests/runtimes/jits"), "replacing"}).Await("done");
  const Folded profile = Fetch().Without("Kernel");
  const Folded without_caller = profile.Without("caller");
  EXPECT_GT(profile.With("leaf").total() + profile.With("[Reused]*").total(), 100) << profile;
  EXPECT_EQ(without_caller.Complete().With("leaf").total(), 0) << profile;
  EXPECT_EQ(without_caller.Complete().With("[Reused]*").total(), 0) << profile;
}

}  // namespace
}  // namespace profd::testing
