// HotSpot, unmodified. It writes its map only when profd asks it to.

#include <csignal>

#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

constexpr char kFramePointers[] = "-XX:+PreserveFramePointer";

class JvmTest : public RuntimeTest {
 protected:
  // Without inlining, which the map says nothing of.
  Argv Chain(const Argv& flags, const std::string& workload = "20000") {
    Install("tests/runtimes/Chain.class");
    return Argv{"java", "-XX:-UsePerfData", "-XX:-Inline", "-cp", "."} + flags +
           Argv{"Chain", workload};
  }

  void ExpectWholeChain(const Argv& command) {
    java_ = &Profile(command);
    AwaitChain("Chain.spin(boolean);Chain.outer(int);Chain.middle(int);Chain.leaf(int)");
    const Folded profile = FetchFresh(1000, {"--task=mutator"});
    EXPECT_GE(PercentWhole(profile, {"JavaMain", "Chain.spin(boolean)"},
                           {"Chain.outer(int)", "Chain.middle(int)", "Chain.leaf(int)"}),
              99)
        << profile;
    EXPECT_GE(profile.Without("Kernel").PercentWith("Managed"), 90) << profile;
  }

  void ExpectRefusal(const Argv& flags, const Argv& daemon_flags, const std::string& reason) {
    java_ = &Profile(Chain(flags + Argv{kFramePointers}), daemon_flags);
    AwaitChain("[Collected]*");
    WaitUntil(reason, [&] { return Advice().find(reason) != std::string::npos; });
    EXPECT_THAT(Advice(), HasSubstr("jcmd " + PidOf(*java_) + " Compiler.perfmap"));
    EXPECT_FALSE(Status().targets(0).has_code_map());
  }

  // A stray signal would have killed it, or made it print its threads.
  void TearDown() override {
    if (java_ != nullptr) {
      EXPECT_TRUE(java_->running());
      EXPECT_EQ(java_->out() + java_->err(), "ready\n");
      const std::string pid = PidOf(*java_);
      EXPECT_NE(access(("/tmp/.attach_pid" + pid).c_str(), F_OK), 0);
      unlink(("/tmp/.java_pid" + pid).c_str());
    }
    RuntimeTest::TearDown();
  }

  Subprocess* java_ = nullptr;
};
WITH_BOTH_EVENTS(JvmTest);

using JvmPerCpuTest = JvmTest;
WITH_EVENTS(JvmPerCpuTest, "PerCpu");

using JvmPerThreadTest = JvmTest;
WITH_EVENTS(JvmPerThreadTest, "PerThread");

TEST_P(JvmTest, AChainIsWholeWithoutJcmd) {
  ExpectWholeChain(Chain({kFramePointers}, "2"));
  EXPECT_EQ(Status().targets(0).runtime(), "jvm");
  EXPECT_EQ(Advice(), "");
}

TEST_P(JvmPerCpuTest, WithoutFramePointersTheChainIsReadOffTheCodeAndTheFlagIsNamed) {
  java_ = &Profile(Chain({}));
  AwaitChain("Chain.outer(int);Chain.middle(int);Chain.leaf(int)");
  const Folded leaf = FetchFresh(1000).EndingIn("Chain.leaf(int)");
  EXPECT_GE(leaf.PercentWith("Chain.outer(int);Chain.middle(int);Chain.leaf(int)"), 90) << leaf;
  EXPECT_THAT(Advice(), HasSubstr(kFramePointers));
}

TEST_P(JvmPerThreadTest, CollectionHasItsTag) {
  java_ = &Profile(Chain({kFramePointers, "-XX:+UseSerialGC", "-Xmx64m"}, "allocate"));
  AwaitChain("GCNewSpace");
  const Folded collecting = FetchFresh(500).With("DefNewGeneration::collect*").Without("Kernel");
  EXPECT_EQ(collecting.PercentWith("GCNewSpace"), 100) << collecting;
}

TEST_P(JvmPerThreadTest, NoInjectLeavesItAloneAndUsesTheMapFromJcmd) {
  ExpectRefusal({}, {"--no-inject"}, "--no-inject");
  OutputOf({"jcmd", PidOf(*java_), "Compiler.perfmap"}, spawn_options_);
  AwaitChain("Chain.leaf(int)");
}

TEST_P(JvmTest, OneThatWouldDieOfTheSignalIsNotSignalled) {
  ExpectRefusal({"-Xrs", "-XX:+DisableAttachMechanism"}, {}, "-XX:+DisableAttachMechanism");
}

TEST_P(JvmPerCpuTest, OneThatWouldPrintItsThreadsIsNotSignalled) {
  ExpectRefusal({"-XX:+DisableAttachMechanism"}, {}, "-XX:+DisableAttachMechanism");
}

TEST_P(JvmTest, OneWhoseSocketWasRemovedIsNotSignalledIfItIgnoresSignals) {
  java_ = &StartReady(Chain({kFramePointers, "-Xrs"}));
  const std::string socket = "/tmp/.java_pid" + PidOf(*java_);
  WaitUntil("its socket", [&] { return unlink(socket.c_str()) == 0; });
  AttachTo(*java_);
  java_->Tell();
  WaitUntil("the refusal", [&] { return Advice().find("-Xrs") != std::string::npos; });
}

TEST_P(JvmPerCpuTest, AStoppedOneStaysStoppedAndHoldsUpNoFetch) {
  java_ = &Profile(Chain({kFramePointers}));
  AwaitChain("Chain.leaf(int)");
  java_->Signal(SIGSTOP);
  EXPECT_GT(Fetch().With("Chain.leaf(int)").total(), 0);
  java_->Signal(SIGCONT);
  EXPECT_GT(FetchFresh(100).With("Chain.leaf(int)").total(), 0);
}

TEST_P(JvmPerCpuTest, OneToWhichRootIsAStrangerIsNotSignalled) {
  const Argv as_stranger = {"setpriv",        "--reuid=nobody", "--regid=nogroup",
                            "--clear-groups", "unshare",        "--map-root-user"};
  java_ = &Profile(as_stranger + Chain({kFramePointers}));
  WaitUntil("the refusal",
            [&] { return Advice().find("its user namespace") != std::string::npos; });
}

}  // namespace
}  // namespace profd::testing
