// profd and profctl find a planted leak in real programs.

#include <csignal>
#include <sstream>

#include "base/io/file.h"
#include "tests/heap/filters.h"
#include "tests/support/harness.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

#define EXPECT_SAYS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

constexpr char kTarget[] = "tests/heap/target";
// profd's default.
constexpr double kInterval = 512 << 10;

// The rows of that table in a report, without its heading or the row for the rest.
std::vector<std::string> TopSitesIn(const std::string& text) {
  std::istringstream lines(text.substr(text.find("Top sites")));
  std::vector<std::string> rows;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line.find('%') != std::string::npos && line.find(" others") == std::string::npos) {
      rows.push_back(line);
    }
  }
  return rows;
}

class LeakTest : public ProfdTest {
 protected:
  // Waits until the hooks are in place.
  Subprocess& Track(const Subprocess& target, const Argv& arguments = {}) {
    Subprocess& daemon = AttachTo(target, arguments);
    Ctl({"set", "--native-alloc=on"});
    return daemon;
  }

  Folded Live() { return Fetch({"--kind=native-alloc"}); }
  Folded Total() { return Fetch({"--kind=native-alloc", "--alloc=total"}); }

  void ExpectTopSite(const std::string& chain, const std::string& root) {
    const Folded live = Live();
    EXPECT_GT(live.PercentWith(chain), 70) << live;
    EXPECT_NEAR(live.With(chain).total(), 100e6, kInterval * CountTolerance(100e6 / kInterval))
        << live;
    EXPECT_EQ(live.With(chain).Complete().PercentWith(root), 100) << live;
    EXPECT_LT(live.With(chain).PercentWith("[Truncated]"), 5) << live;
  }

  void FindLeaksInRust(const std::string& program, const std::string& allocator) {
    Subprocess& target = StartReady({Install(program)});
    Track(target, {"--alloc-interval=1"});
    target.Tell();
    target.Await("served");
    const Folded live = Live();
    EXPECT_EQ(live.total(), 1'000'000U) << live;
    EXPECT_EQ(Total().total(), 1'101'000U);
    const std::string text = Ctl({"fetch", "--kind=native-alloc"});
    EXPECT_SAYS(text, allocator);
    const std::vector<std::string> sites = TopSitesIn(text);
    ASSERT_EQ(sites.size(), 4U) << text;
    EXPECT_SAYS(sites[0], "keep_zeros");
    EXPECT_SAYS(sites[1], "keep_grown");
    EXPECT_SAYS(sites[2], "keep_collected");
    EXPECT_SAYS(sites[3], "keep_copied");
  }

  void FindLeakInRedis() {
    const std::string socket = scratch_.PathOf("redis.sock");
    const Subprocess& server =
        StartReady({"redis-server", "--port", "0", "--unixsocket", socket, "--save", ""},
                   "to accept connections");
    spawn_options_.user.reset();
    spawn_options_.prepare = nullptr;
    const Argv benchmark = {"redis-benchmark", "-s", socket, "-q", "-c", "4"};
    Subprocess load(benchmark + Argv{"-t", "set,get", "-l"});
    Track(server);
    OutputOf(benchmark +
             Argv{"-n", "500", "-r", "100000000", "setrange", "leak:__rand_int__", "200000", "x"});
    ExpectTopSite("setrangeCommand", "main;aeMain");
    EXPECT_SAYS(Ctl({"fetch", "--kind=native-alloc"}), "jemalloc");
    OutputOf({"redis-cli", "-s", socket, "flushall", "sync"});
    EXPECT_EQ(Live().With("setrangeCommand").total(), 0U);
    EXPECT_TRUE(load.running());
  }
};

TEST_F(LeakTest, InACppProgram) {
  Subprocess& target = StartReady({Install(kTarget), "load 1"});
  Track(target);
  target.Tell("churn 1000000 1000");
  target.Tell("leak 100000 1000");
  target.Await("done 2.");
  ExpectTopSite("LeakMany;LeakOne;malloc", "main");
  EXPECT_EQ(Live().With("Churn").total(), 0U);
  EXPECT_NEAR(Total().With("Churn").total(), 1e9, 0.15e9);
}

TEST_F(LeakTest, InPython) {
  Subprocess& target = StartReady({"/usr/bin/python3", Install("tests/heap/leak.py")});
  Track(target);
  target.Tell();
  target.Await("served");
  ExpectTopSite("<module>;malloc", "__libc_start_main");
}

TEST_F(LeakTest, InNodeWithItsJavaScriptFrames) {
  Subprocess& target = StartReady({"node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                                   "--no-opt", Install("tests/heap/leak.js")});
  Track(target);
  target.Tell();
  target.Await("served");
  ExpectTopSite("serve;leakBuffer", "node::Start*");
  unlink(("/tmp/perf-" + PidOf(target) + ".map").c_str());
}

TEST_F(LeakTest, InRustOnJemalloc) {
  FindLeaksInRust("tests/heap/leak_rust_jemalloc", "and jemalloc (leak_rust_jemalloc)");
}

TEST_F(LeakTest, InRustWithoutOptimization) { FindLeaksInRust("tests/heap/leak_rust", "glibc"); }

TEST_F(LeakTest, NoSiteIsInAnAllocator) {
  for (const char* library : {"libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                              "libmimalloc.so.2", "tests/heap/libneeds_prefixed.so"}) {
    const std::string file = scratch_.PathOf("heap.txt");
    const Outcome outcome = RunToEnd(
        Profd({"--native-alloc", "--alloc-interval=1", "-o", file, "--", "sh", "-c",
               R"(LD_PRELOAD="$0 $LD_PRELOAD" exec "$@")", library, kTarget, "forms 200", "exit"}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::vector<std::string> sites = TopSitesIn(*ReadFile(file));
    EXPECT_GE(sites.size(), 10U) << library;
    for (const std::string& site : sites) EXPECT_SAYS(site, "target_allocations.cc:");
  }
}

TEST_F(LeakTest, InRedisUnderLoad) { FindLeakInRedis(); }

TEST_F(LeakTest, InRedisUnderAFilterLikeItsUnits) {
  REQUIRE_ROOT();
  spawn_options_.user = kNobody;
  spawn_options_.prepare = [] {
    if (!Filter()
             .DenyWriteExecute(SECCOMP_RET_KILL_PROCESS)
             .DenyPrivileged(SECCOMP_RET_ERRNO | EPERM)
             .Install()) {
      _exit(1);
    }
  };
  FindLeakInRedis();
}

TEST_F(LeakTest, ALaunchedCommandIsExactFromItsFirstAllocation) {
  for (const char* program : {kTarget, "tests/heap/target_static"}) {
    const std::string file = scratch_.PathOf("heap.folded");
    const Outcome outcome = RunToEnd(
        Profd({"--native-alloc", "--alloc-interval=1", "--no-inject", "-o", file, "--",
               Install(program), "forbid-memfd", "leak 100 1000", "churn 50 1000", "exit"}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(Folded(*ReadFile(file)).With("main").With("LeakOne").total(), 100'000U) << program;
  }
}

TEST_F(LeakTest, TheNextProfdTakesOverFromAKilledOne) {
  Subprocess& target = StartReady({Install(kTarget)});
  Subprocess& first = Track(target);
  target.Tell("leak 1000 5000");
  target.Await("done 1.");
  first.Signal(SIGKILL);
  first.Wait();
  Track(target, {"--alloc-interval=1"});
  target.Tell("leak 10 1000");
  target.Await("done 2.");
  EXPECT_EQ(Live().total(), 10'000U);
}

TEST_F(LeakTest, ARefusalSaysWhyAndLeavesCpuProfiling) {
  REQUIRE_ROOT();
  AttachTo(StartReady({Install(kTarget), "forbid-memfd", "load 1"}));
  const Outcome outcome = RunToEnd(Profctl({"fetch", "--kind=native-alloc"}));
  EXPECT_NE(outcome.status, 0);
  EXPECT_SAYS(outcome.err, "seccomp filter forbids memfd_create");
  EXPECT_SAYS(outcome.err, "profd --native-alloc -- COMMAND");
  AwaitSamples(50);
}

TEST_F(LeakTest, AnIdleTargetIsReportedAsThat) {
  Track(StartReady({Install(kTarget)}));
  const Outcome outcome = RunToEnd(Profctl({"fetch", "--kind=native-alloc"}));
  EXPECT_SAYS(outcome.out + outcome.err, "has not called malloc");
}

}  // namespace
}  // namespace profd::testing
