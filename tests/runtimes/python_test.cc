// CPython, unmodified, with its perf map and with its jitdump.

#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

class PythonTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    REQUIRE_TEST_RUNTIMES();
  }

  Argv Chain(const std::string& option, const std::string& size) {
    return {TestRuntimes() + "/bin/python3.13", "-X", option,
            Install("tests/runtimes/programs/chain.py"), size};
  }

  void ExpectWholeChain(const Folded& profile) {
    EXPECT_GE(PercentWhole(profile, {"_start", "Py_RunMain", "<module>"},
                           {"outer", "Cart.middle", "leaf"}),
              99)
        << profile;
  }
};
WITH_BOTH_EVENTS(PythonTest);

using PythonPerCpuTest = PythonTest;
WITH_EVENTS(PythonPerCpuTest, "PerCpu");

using PythonPerThreadTest = PythonTest;
WITH_EVENTS(PythonPerThreadTest, "PerThread");

TEST_P(PythonTest, AChainIsWholeWithTheMap) {
  Profile(Chain("perf", "2"));
  ExpectWholeChain(FetchFresh(1000));
  EXPECT_GE(Fetch({"--frames=managed"}).Without("Kernel").PercentWith("Managed;<module>"), 90);
  const v1::Profile profile = FetchMessage();
  EXPECT_EQ(profile.processes(0).runtime(), "python");
  EXPECT_THAT(profile.files(FunctionNamed(profile, "leaf")->file()), EndsWith("/chain.py"));
}

TEST_P(PythonPerThreadTest, AmongManagedFramesTheInterpretersTimeIsTheFunctionsOwn) {
  Profile(Chain("perf", "20000"));
  const Folded managed = FetchFresh(300, {"--frames=managed", "--vm-tag=Managed"});
  EXPECT_GE(managed.EndingIn("leaf").total(), 0.95 * managed.total()) << managed;
  EXPECT_GT(managed.total(), 200) << managed;
}

TEST_P(PythonPerCpuTest, AChainIsWholeWithTheDump) {
  const Subprocess& python = Profile(Chain("perf_jit", "2"));
  ExpectWholeChain(FetchFresh(1000));
  EXPECT_GT(Status().targets(0).jitdump().lines(), 0);
  unlink(("/tmp/jit-" + PidOf(python) + ".dump").c_str());
}

TEST_P(PythonTest, AForkedChildKeepsTheNamesThatItInherits) {
  Subprocess& python = StartReady(Chain("perf", "1000"));
  AttachTo(python);
  python.Tell("fork");
  ExpectWholeChain(FetchFresh(500));
  unlink(("/tmp/perf-" + std::to_string(Status().targets(1).pid()) + ".map").c_str());
}

TEST_P(PythonPerThreadTest, WithoutAFlagTheFlagIsNamed) {
  Profile(Chain("utf8", "1000"));
  AwaitChain("_PyEval_EvalFrameDefault");
  EXPECT_THAT(Prose({"status"}), HasSubstr("`python -X perf`"));
  EXPECT_THAT(Prose({"fetch"}), HasSubstr("`python -X perf`"));
}

}  // namespace
}  // namespace profd::testing
