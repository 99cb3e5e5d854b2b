// A target cannot crash, hang or exhaust the daemon, or cost another target its samples.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>

#include "base/io/file.h"
#include "base/proc_text.h"
#include "tests/support/harness.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

constexpr rlim_t kMebi = 1 << 20;
// Most of this is threads' stacks, which are never touched.
constexpr rlim_t kMaxDataBytes = 1024 * kMebi;
constexpr uint64_t kMaxResidentKibi = 200 * uint64_t{1024};
constexpr rlim_t kMaxCpuSeconds = 15;

void ExpectBalanced(const v1::GetStatusResponse& status) {
  const v1::Losses& lost = status.losses();
  EXPECT_EQ(status.samples_taken(), status.samples_stored() + lost.aged_out() + lost.ring_full() +
                                        lost.thinned() + lost.over_limit() + lost.untargeted());
  EXPECT_EQ(lost.unexplained(), 0);
}

class HostileTest : public ProfdTest {
 protected:
  void StartCappedDaemon(const Argv& arguments) {
    spawn_options_.prepare = [descriptors = max_descriptors_] {
      LimitResource(RLIMIT_DATA, kMaxDataBytes);
      LimitResource(RLIMIT_CPU, kMaxCpuSeconds);
      LimitResource(RLIMIT_NOFILE, descriptors);
    };
    daemon_ = &StartDaemon(arguments);
    spawn_options_.prepare = nullptr;
  }

  // Runs the trick beside a healthy target, and checks that one's profile and the daemon.
  void Endure(const std::string& program, const std::string& trick) {
    Subprocess& healthy = StartProgram("split", {"1e9"});
    hostile_ = &StartReady({Install("tests/hostile/" + program), trick});
    StartCappedDaemon({"--pid", PidOf(healthy), "--pid", PidOf(*hostile_)});
    healthy.Tell();
    hostile_->Tell();
    hostile_->Await("done");
    const Argv of_hostile = {"fetch", "--pid", PidOf(*hostile_)};
    report_ = InTime(of_hostile);
    InTime(of_hostile + Argv{"--format=pprof", "-o", "hostile.pb.gz"});
    ExpectBalanced(Status());
    WaitUntil("the healthy target to have run", [&] { return CpuSecondsOf(healthy.pid()) > 1; });
    healthy.Signal(SIGSTOP);
    ExpectRight(healthy);
    const std::string status = ReadFile("/proc/" + PidOf(*daemon_) + "/status").value();
    EXPECT_LT(StatusNumber(status, "VmHWM"), kMaxResidentKibi);
  }

  void ExpectRight(const Subprocess& healthy) {
    const Folded profile(InTime({"fetch", "--format=folded", "--pid", PidOf(healthy)}));
    const double cpu_ms = 1000 * CpuSecondsOf(healthy.pid());
    EXPECT_TRUE(IsNearCount(profile.total(), cpu_ms, /*allowance=*/0));
    EXPECT_TRUE(HasShare(profile, "main;round_of_work;sixty", 60));
    EXPECT_TRUE(HasShare(profile, "main;round_of_work;thirty", 30));
    EXPECT_GE(profile.PercentWith("_start;*;*;main"), 99) << profile;
    const v1::Losses lost = FetchOf(healthy).header().losses();
    EXPECT_EQ(lost.thinned() + lost.over_limit(), 0);
  }

  std::string InTime(const Argv& arguments) {
    return OutputOf(Argv{"timeout", "30"} + Profctl(arguments), spawn_options_);
  }

  v1::Profile FetchOf(const Subprocess& target) {
    v1::FetchRequest request;
    request.mutable_filter()->add_pids(target.pid());
    return FetchMessage(request);
  }
  Folded HostileStacks() { return Fetch({"--pid", PidOf(*hostile_)}); }

  void TearDown() override {
    if (hostile_ != nullptr) hostile_->Signal(SIGKILL);
    if (daemon_ != nullptr) {
      daemon_->Signal(SIGTERM);
      EXPECT_EQ(daemon_->Wait().status, 0);
    }
    ProfdTest::TearDown();
  }

  rlim_t max_descriptors_ = 4096;
  Subprocess* daemon_ = nullptr;
  Subprocess* hostile_ = nullptr;
  // The hostile target's.
  std::string report_;
};

TEST_F(HostileTest, FilesThatAreTruncatedWhileTheyAreRead) {
  Endure("contents", "truncated");
  EXPECT_GT(HostileStacks().total(), 200);
}

TEST_F(HostileTest, CorruptUnwindTablesSymbolsAndDwarf) {
  Endure("contents", "corrupt");
  EXPECT_GT(HostileStacks().With("spin_in_copy").total(), 0);
}

TEST_F(HostileTest, ASparseMapOfTenGigabytes) {
  Endure("contents", "sparse");
  EXPECT_GE(HostileStacks().PercentWith("after_the_hole"), 90) << HostileStacks();
}

TEST_F(HostileTest, SharedMemoryThatIsScribbledOnAndShrunk) {
  Endure("contents", "scribbled");
  EXPECT_GE(HostileStacks().PercentWith("main;*"), 90) << HostileStacks();
}

TEST_F(HostileTest, ANameThatWouldTakeForEverToDemangle) {
  Endure("contents", "endless_name");
  EXPECT_GE(HostileStacks().PercentWith("SpinForEver;f(A, B<A, A>*"), 90);
}

TEST_F(HostileTest, CostlyUnwindRulesAreThinnedWithoutBias) {
  Endure("contents", "costly_rules");
  EXPECT_THAT(report_, HasSubstr("passed over at random"));
  const v1::Profile profile = FetchOf(*hostile_);
  const v1::Header& header = profile.header();
  EXPECT_GT(header.losses().thinned(), 300);
  EXPECT_TRUE(
      IsNearCount(header.sample_count() + header.losses().thinned(), 1500, /*allowance=*/0));
  // That of the count of ticks, and of a sum of weights that chance has picked.
  double variance = 1500;
  for (const uint32_t context : profile.samples().context()) {
    const double weight =
        static_cast<double>(profile.contexts(static_cast<int>(context)).period_ns()) / 1e6;
    variance += weight * (weight - 1);
  }
  const double unit = static_cast<double>(header.period_ns()) / 1e6;
  const Folded stacks = HostileStacks();
  EXPECT_NEAR(unit * stacks.With("three_quarters").total(), 1125,
              ToleranceForVariance(0.75 * variance));
  EXPECT_NEAR(unit * stacks.With("one_quarter").total(), 375,
              ToleranceForVariance(0.25 * variance));
}

TEST_F(HostileTest, FilesUnderALease) {
  Endure("stalls", "lease");
  EXPECT_THAT(report_, HasSubstr("leased"));
}

class StallTest : public HostileTest, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(, StallTest, ::testing::Values("memory", "fuse_open", "fuse_read"),
                         [](const auto& test) { return test.param; });

TEST_P(StallTest, ACallThatNeverReturnsIsLeftBehind) {
  REQUIRE_ROOT();
  Endure("stalls", GetParam());
  EXPECT_THAT(Status().stalled_calls(), ::testing::AllOf(::testing::Ge(1), ::testing::Le(4)));
  EXPECT_GT(HostileStacks().total(), 200);
  hostile_->Signal(SIGKILL);
  WaitUntil("the calls to return", [&] { return Status().stalled_calls() == 0; });
}

class StormTest : public HostileTest,
                  public ::testing::WithParamInterface<std::tuple<std::string, std::string>> {};
INSTANTIATE_TEST_SUITE_P(
    , StormTest,
    ::testing::Combine(::testing::Values("forks", "execs", "threads", "mappings"),
                       ::testing::Values("cpu", "thread")),
    [](const auto& test) { return std::get<0>(test.param) + "_per_" + std::get<1>(test.param); });

TEST_P(StormTest, PassesOthersBy) {
  events_ = "per-" + std::get<1>(GetParam());
  if (events_ == "per-cpu") REQUIRE_ROOT();
  Endure("storms", std::get<0>(GetParam()));
}

TEST_F(HostileTest, ChildrenBeyondTheLimitAreCountedAndLeaveRoomForOthers) {
  max_descriptors_ = 512;
  Endure("storms", "children");
  EXPECT_THAT(report_, HasSubstr("too many processes"));
  EXPECT_GT(FetchOf(*hostile_).header().losses().over_limit(), 200);
  Ctl({"attach", PidOf(StartProgram("split", {"1"}))});
}

TEST_F(HostileTest, FilesBeyondTheLimitAreUnnamedAndLeaveRoomForOthers) {
  max_descriptors_ = 400;
  Endure("storms", "files");
  EXPECT_THAT(report_, HasSubstr("too many are open"));
  EXPECT_GT(HostileStacks().With("ManyFiles;spin_in_copy").total(), 100);
  Ctl({"attach", PidOf(StartProgram("split", {"1"}))});
}

TEST_F(HostileTest, LastingOverloadLowersTheRateAndSaysSo) {
  Subprocess& program = StartProgram("split", {"1e9"});
  StartCappedDaemon({"--pid", PidOf(program), "--stack-copy=32K"});
  // At the start, this period would bring larger rings.
  Ctl({"set", "--period=100us"});
  program.Tell();
  WaitUntil("a longer period", [&] {
    const double until = CpuSecondsOf(program.pid()) + 0.3;
    daemon_->Signal(SIGSTOP);
    WaitUntil("the rings to overflow", [&] { return CpuSecondsOf(program.pid()) > until; });
    daemon_->Signal(SIGCONT);
    return Status().sampling_period_ns() == 200'000;
  });
  EXPECT_THAT(Ctl({"status"}), HasSubstr("could not keep up"));
  EXPECT_EQ(Status().settings().period_ns(), 100'000);
  ExpectBalanced(Status());

  Ctl({"clear"});
  AwaitSamples(3000);
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("could not keep up"));
  EXPECT_EQ(FetchMessage().contexts(0).period_ns(), 200'000);
  constexpr double kStealPoints = 0.5;
  EXPECT_NEAR(Fetch().PercentWith("sixty"), 60, ShareTolerance(60, 3000) + kStealPoints);
  ExpectBalanced(Status());
}

}  // namespace
}  // namespace profd::testing
