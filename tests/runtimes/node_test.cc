// node, unmodified, with its perf map and with its jitdump.

#include <csignal>
#include <map>
#include <sstream>

#include "collector/proc/proc_dir.h"
#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

constexpr char kMap[] = "--perf-basic-prof";
constexpr char kDump[] = "--perf-prof";

class NodeTest : public RuntimeTest {
 protected:
  Argv Chain(const Argv& flags, const std::string& size = "20000") {
    return Argv{"node", "--interpreted-frames-native-stack", "--no-turbo-inlining"} + flags +
           Argv{Install("tests/runtimes/programs/chain.js"), size};
  }

  void ExpectWholeChain(const Argv& command) {
    Profile(command);
    // While a loop waits for its optimized code, up to 30 of its samples are truncated.
    AwaitSamples(400);
    const Folded profile = FetchFresh(1000, {"--task=mutator"});
    EXPECT_GE(
        PercentWhole(profile, {"_start", "node::Start(*", "spin"}, {"outer", "middle", "leaf"}), 99)
        << profile;
    EXPECT_GE(profile.Without("Kernel").PercentWith("Managed;_start"), 90) << profile;
  }

  // Every sample in generated code during a generation's turn must be named after it.
  void ExpectReusedCodeToBeNamedRightly(const std::string& flag) {
    Subprocess& node = Profile({"node", flag, "--expose-gc", "--interpreted-frames-native-stack",
                                Install("tests/runtimes/programs/reuse.js")});
    std::istringstream log(node.Wait().out.substr(sizeof("ready")));
    double all = 0, right = 0, wrong = 0;
    std::string name, start, end;
    while (log >> name >> start >> end) {
      const auto micros = [](const std::string& nanos) {
        return std::to_string(std::stoull(nanos) / 1000) + "us";
      };
      const Folded turn = Fetch({"--from", micros(start), "--to", micros(end), "--task=mutator"});
      right += turn.With(name).total();
      wrong += turn.With("jitted*").Without(name).total();
      all += turn.With("jitted*").total() + turn.Without("jitted*").EndingIn("[*").total();
    }
    std::cout << right << " right and " << wrong << " wrong, of " << all << "\n";
    EXPECT_GE(all, 300);
    EXPECT_GE(100 * right / all, 98);
    EXPECT_LT(100 * wrong / all, 0.2);
  }
};
WITH_BOTH_EVENTS(NodeTest);

using NodePerCpuTest = NodeTest;
WITH_EVENTS(NodePerCpuTest, "PerCpu");

using NodePerThreadTest = NodeTest;
WITH_EVENTS(NodePerThreadTest, "PerThread");

TEST_P(NodeTest, AChainIsWholeWithTheMap) { ExpectWholeChain(Chain({kMap})); }
TEST_P(NodePerCpuTest, AChainIsWholeWithTheDump) { ExpectWholeChain(Chain({kDump})); }
TEST_P(NodePerCpuTest, TinyOptimizedFunctionsKeepTheirCallers) {
  ExpectWholeChain(Chain({kMap}, "2"));
}

TEST_P(NodePerThreadTest, TinyBaselineFunctionsKeepTheirCallers) {
  ExpectWholeChain(Chain({kMap, "--max-optimized-bytecode-size=0", "--always-sparkplug"}, "2"));
  // `spin` was entered long ago, so it cannot be the function whose frame this stub builds.
  const Folded stub = Fetch({"--show-invisible"}).With("Builtin:BaselineOutOfLinePrologue");
  EXPECT_GT(stub.With("outer;middle;leaf;Builtin:Baseline*").total(), 0) << stub;
  EXPECT_EQ(stub.With("spin;Builtin:Baseline*").total(), 0) << stub;
  EXPECT_GT(Fetch().With("middle;[Unknown Function] returning").total(), 0);
}

TEST_P(NodePerCpuTest, TinyInterpretedFunctionsKeepTheirCallers) {
  ExpectWholeChain(Chain({kMap, "--max-optimized-bytecode-size=0", "--no-sparkplug"}, "2"));
}

TEST_P(NodePerCpuTest, ReusedCodeIsNamedRightlyFromTheMap) {
  ExpectReusedCodeToBeNamedRightly(kMap);
}
TEST_P(NodePerThreadTest, ReusedCodeIsNamedRightlyFromTheDump) {
  ExpectReusedCodeToBeNamedRightly(kDump);
}

TEST_P(NodePerThreadTest, AFunctionHasItsSourceAndAllItsTiers) {
  Profile(Chain({kDump}), {"--period=200us", "--stack-copy=16K"});
  AwaitSamples(3000);
  const v1::Profile profile = FetchMessage();
  EXPECT_EQ(profile.processes(0).runtime(), "node");
  ASSERT_EQ(std::ranges::count(profile.functions(), "leaf", &v1::Function::name), 1);
  const v1::Function& leaf = *FunctionNamed(profile, "leaf");
  EXPECT_THAT(profile.files(leaf.file()), EndsWith("/chain.js"));
  EXPECT_EQ(leaf.line(), 6);
  const auto hottest = std::ranges::max(
      leaf.lines(), {}, [](const v1::LineTicks& line) { return line.ticks().exclusive(); });
  EXPECT_EQ(hottest.line(), 8);
  std::map<v1::Code::Tier, int> tiers;
  for (const uint32_t code : leaf.codes()) ++tiers[profile.codes(code).tier()];
  EXPECT_GT(tiers[v1::Code::OPTIMIZED], 0);
  EXPECT_EQ(tiers[v1::Code::TIER_UNKNOWN], 0);
}

TEST_P(NodePerCpuTest, CollectionHasItsTagAndItsThreadsTheirTask) {
  // Otherwise V8 may put the garbage straight into the old space, and never scavenge again.
  Profile(Chain({kMap, "--no-allocation-site-pretenuring"}, "0"));
  AwaitChain("GCNewSpace;_start", {"--task=mutator"});
  const Folded profile = FetchFresh(1000);
  EXPECT_GE(profile.With("v8::internal::Heap::Scavenge()").Without("Kernel").PercentWith("GC*"),
            99);
  EXPECT_EQ(profile.EndingIn("leaf").Without("Kernel").PercentWith("Managed"), 100);
}

TEST_P(NodePerThreadTest, AThreadIdGivesItsProcessWithItsNames) {
  Subprocess& node = StartReady(Chain({kMap}));
  StartDaemon({"--pid", std::to_string(ProcDir::Open(node.pid())->Threads().back())});
  node.Tell();
  AwaitChain("spin;outer;middle;leaf");
  EXPECT_EQ(Status().targets(0).pid(), node.pid());
}

TEST_P(NodePerThreadTest, WithoutAFlagTheFlagIsNamed) {
  Profile({"node", Install("tests/runtimes/programs/chain.js"), "20000"});
  AwaitChain("[Collected]*");
  const auto names_flags = HasSubstr("`--perf-basic-prof --interpreted-frames-native-stack`");
  EXPECT_THAT(Prose({"status"}), names_flags);
  EXPECT_THAT(Prose({"fetch"}), names_flags);
}

TEST_P(NodePerThreadTest, AMissingSecondFlagIsNamed) {
  Profile({"node", kMap, Install("tests/runtimes/programs/chain.js"), "20000"});
  EXPECT_THAT(Advice(),
              AllOf(HasSubstr("--interpreted-frames-native-stack"), Not(HasSubstr(kMap))));
}

TEST_P(NodePerCpuTest, NamesResolveInNestedNamespacesWithAPrivateTmp) {
  const Argv isolate = {"unshare", "--pid", "--fork", "--mount-proc", "--kill-child"};
  for (const char* flag : {kMap, kDump}) {
    const char* script =
        "mount -t tmpfs none /mnt && cp $0 /mnt && mount --bind /mnt /tmp && cd /tmp && "
        "exec node $1 --no-turbo-inlining chain.js 20000";
    Subprocess& outer =
        Spawn(isolate + isolate +
              Argv{"sh", "-c", script, Install("tests/runtimes/programs/chain.js"), flag});
    outer.Await("ready");
    pid_t node = outer.pid();
    for (int level = 0; level < 2; ++level) node = ProcDir::Open(node)->Children().at(0);
    Subprocess& daemon = StartDaemon({"--pid", std::to_string(node)});
    outer.Tell();
    AwaitChain("outer;middle;leaf");
    daemon.Signal(SIGTERM);
    daemon.Wait();
    outer.Signal(SIGKILL);
  }
}

}  // namespace
}  // namespace profd::testing
