// Targets by pattern, and many targets in one daemon. Units and cgroups are in package_test.

#include "tests/service/service_test_base.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using SelectorTest = ServiceTest;

// The two programs have one build id, since they differ only in a symbol.
TEST_F(SelectorTest, ANameIsFollowedAcrossRestarts) {
  const std::string name = UniqueName("web");
  Subprocess& first = StartAs(name, "named_a");
  Subprocess& other = StartAs(UniqueName("other"), "split", {"100"});
  EXPECT_THAT(StartDaemon(kDenseSampling + Argv{"--name", "^" + name + "$"}).err(),
              HasSubstr("(1 process so far)"));
  Finish(first);
  Finish(other);
  Subprocess& second = StartAs(name, "named_b");
  AwaitTarget(second.pid());
  Finish(second);

  const Folded both = Fetch({"--service", name});
  EXPECT_TRUE(HasShare(both, "in_a", 50));
  EXPECT_TRUE(HasShare(both, "in_b", 50));
  EXPECT_EQ(Fetch().total(), both.total());
  EXPECT_EQ(Fetch({"--pid", PidOf(first)}).With("in_b").total(), 0);
  EXPECT_THAT(ErrorOf(Profctl({"fetch", "--service", name + "x"})), HasSubstr("Did you mean"));
}

TEST_F(SelectorTest, ANameThatTheKernelCutsAndOneThatComesWithAnExec) {
  const std::string name = UniqueName("a_name_of_more_than_15_bytes");
  Subprocess& shell =
      Spawn({"sh", "-c", R"(read go; exec "$0")", Install("tests/programs/named_a", name)});
  StartDaemon({"--name", name + "$"});
  EXPECT_THAT(Ctl({"status"}), HasSubstr("No process matches"));
  shell.Tell();
  AwaitTarget(shell.pid());
}

TEST_F(SelectorTest, WhatWasDetachedStaysDetached) {
  const std::string name = UniqueName("web");
  const Subprocess& first = StartAs(name, "named_a");
  StartDaemon({"--name", "^" + name + "$"});
  Ctl({"detach", PidOf(first)});
  AwaitTarget(StartAs(name, "named_a").pid());
  EXPECT_EQ(Status().targets_size(), 2);
  EXPECT_EQ(Status().targets(0).state(), v1::Target::DETACHED);
}

TEST_F(SelectorTest, AFetchDoesNotHookEveryMatch) {
  const std::string name = UniqueName("web");
  StartAs(name, "named_a");
  StartAs(name, "named_a");
  StartDaemon({"--name", "^" + name + "$"});
  EXPECT_THAT(ErrorOf(Profctl({"fetch", "--kind=native-alloc"})),
              HasSubstr("Pick yours with --pid"));
}

class PidNamespaceTest : public SelectorTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    SelectorTest::SetUp();
    REQUIRE_ROOT();
    events_ = GetParam() == "PerCpu" ? "per-cpu" : "per-thread";
    const Subprocess& outer = Spawn({"unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                                     "sh", "-c", "echo ready; read line"});
    outer.Await("ready");
    enter_ = {"nsenter", "--pid=/proc/" + PidOf(outer) + "/ns/pid_for_children",
              "--mount=/proc/" + PidOf(outer) + "/ns/mnt"};
  }

  // Each is a child of this test, and so of no other process inside.
  Subprocess& Inside(const Argv& argv, const std::string& greeting = "ready") {
    return StartReady(enter_ + argv, greeting);
  }

  // The next process inside gets this id. The setting is the namespace's own.
  Subprocess& InsideAs(pid_t pid, const Argv& argv) {
    const std::string script = "echo " + std::to_string(pid - 1) +
                               R"( > /proc/sys/kernel/ns_last_pid; exec 3<&0; "$@" <&3 & wait)";
    return Inside(Argv{"sh", "-c", script, "sh"} + argv);
  }

  Argv enter_;
};

TEST_P(PidNamespaceTest, AllTakesEveryProcessInsideAndNoneOutside) {
  Subprocess& before = Inside({Install("tests/programs/named_a")});
  const Subprocess& outside = StartProgram("split", {"100000"});
  Inside(Profd(kDenseSampling + Argv{"--all"}), "profd: ready");
  outside.Tell();
  Subprocess& after = Inside({Install("tests/programs/named_b")});
  WaitUntil("the attach", [&] { return Ctl({"status"}).find("named_b") != std::string::npos; });
  Finish(before);
  Finish(after);
  const Folded all = Fetch();
  EXPECT_TRUE(HasShare(all, "main;in_a", 50));
  EXPECT_TRUE(HasShare(all, "main;in_b", 50));
  EXPECT_EQ(all.With("round_of_work").total(), 0);
}

TEST_P(PidNamespaceTest, ATargetCrashesDuringAFetchAndItsIdIsUsedAgain) {
  constexpr pid_t kId = 5000;
  Subprocess& first = InsideAs(kId, {Install("tests/programs/split"), "100000"});
  // The first process inside keeps the fetch waiting.
  Inside(Profd({"--pid", std::to_string(kId), "--pid=1"}), "profd: ready");
  first.Tell();
  Subprocess& fetch = Spawn(Profctl({"fetch", "--duration=1h", "--format=folded"}));
  AwaitSamples(500);
  OutputOf(enter_ + Argv{"kill", "-KILL", std::to_string(kId)});
  first.Wait();
  Finish(InsideAs(kId, {Install("tests/programs/named_b")}));
  Ctl({"detach", "1"});
  for (const Folded& profile : {Folded(fetch.Wait().out), Fetch({"--pid", std::to_string(kId)})}) {
    EXPECT_GT(profile.total(), 50);
    EXPECT_GT(profile.PercentWith("round_of_work"), 97) << profile;
    EXPECT_EQ(profile.With("in_b").total(), 0);
  }
}

WITH_BOTH_EVENTS(PidNamespaceTest);

}  // namespace
}  // namespace profd::testing
