// CPU time that the scheduler counted and no sample stands for is shown, for its own process.

#include <bpf/bpf.h>
#include <gmock/gmock.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "base/io/file.h"
#include "tests/support/sampled.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

double SampledMs(const v1::Header& header) {
  return (header.total_weight() - header.losses().excess_ns()) / 1e6;
}

double UnsampledMs(const v1::Header& header) { return header.losses().unsampled_ns() / 1e6; }

class AccountTest : public EverySamplerTest {
 protected:
  v1::Header HeaderOf(const Subprocess& process) {
    v1::FetchRequest request;
    request.mutable_filter()->add_pids(process.pid());
    return FetchMessage(request).header();
  }

  // Runs the script in an attached shell, and checks the account against the shell's parent's.
  v1::Header ExpectToAddUp(const std::string& script) {
    Subprocess& shell = StartReady({"bash", "-c", "echo ready; read go; " + script});
    AttachTo(shell);
    shell.Tell();
    const double cpu_ms = 1000 * shell.Wait().cpu_seconds;
    v1::Header header = HeaderOf(shell);
    // For the shell's time before the attach, and each process's after its events have gone.
    const double allowance_ms = 0.05 * cpu_ms + 16;
    EXPECT_NEAR(SampledMs(header) + UnsampledMs(header), cpu_ms,
                CountTolerance(cpu_ms) + allowance_ms)
        << header.DebugString();
    return header;
  }
};
WITH_EVERY_SAMPLER(AccountTest);

TEST_P(AccountTest, AnIdleProcessIsNotChargedWithItsNeighboursTime) {
  Subprocess& sleeper = StartProgram("split", {"1"});
  Subprocess& copier = StartProgram("stacks", {"call_kernel"});
  AttachTo(sleeper, Argv{"--pid", PidOf(copier)} + (sampler_ == "perf" ? kDenseSampling : Argv{}));
  copier.Tell();
  const double cpu_ms = 1000 * copier.Wait().cpu_seconds;

  EXPECT_THAT(
      Ctl({"fetch", "--pid", PidOf(sleeper)}),
      AllOf(HasSubstr("no CPU time"), ContainsRegex("Lost +nothing"), Not(HasSubstr("ran for"))));
  const v1::Header header = HeaderOf(copier);
  // Chance cannot do more, since a larger gap is shown.
  EXPECT_NEAR(SampledMs(header) + UnsampledMs(header), cpu_ms, 0.2 * cpu_ms);

  if (GetParam() != "PerThread") return;
  EXPECT_GE(UnsampledMs(header), 200);
  // A saved profile lists only the processes that have run.
  sleeper.Tell();
  sleeper.Wait();
  Ctl({"fetch", "-o", "both.profd"});
  const auto counted = [](uint64_t nanos) {
    return HasSubstr("\"unsampledMicros\":" + std::to_string(nanos / 1000) + ",\"processRecords");
  };
  const Argv show = {"show", "both.profd", "--format=json", "--pid"};
  EXPECT_THAT(Ctl(show + Argv{PidOf(copier)}), counted(header.losses().unsampled_ns()));
  EXPECT_THAT(Ctl(show + Argv{PidOf(sleeper)}), counted(HeaderOf(sleeper).losses().unsampled_ns()));
}

TEST_P(AccountTest, BriefChildrenAddUp) {
  ExpectToAddUp("for i in $(seq 600); do /bin/true; done; sleep 0.3");
}

TEST_P(AccountTest, AChildThatIsAllSystemTimeAddsUpAfterItHasGone) {
  const v1::Header header =
      ExpectToAddUp("timeout 0.6 dd if=/dev/zero of=/dev/null bs=1M; sleep 0.3");
  if (GetParam() != "PerThread") return;
  EXPECT_GT(UnsampledMs(header), SampledMs(header));
  EXPECT_THAT(Ctl({"fetch"}), AllOf(HasSubstr("of CPU unsampled"), HasSubstr("sudo")));
}

TEST_P(AccountTest, AChildThatWasAttachedFirstBringsItsParentNoTimeFromItsPast) {
  Subprocess& shell =
      StartReady({"bash", "-c", "$0 1e9 <<< go & echo child $!; wait; echo reaped; read end",
                  Install("tests/programs/split")});
  const std::string child = shell.Await("child ");
  WaitUntil("its past", [&] { return CpuSecondsOf(std::stoi(child)) > 0.5; });
  StartDaemon({"--pid", child, "--pid", PidOf(shell)});
  AwaitSamples(50);
  kill(std::stoi(child), SIGKILL);
  shell.Await("reaped");
  Ctl({"fetch", "--duration=300ms"});
  EXPECT_LE(UnsampledMs(HeaderOf(shell)), 100);
}

TEST_P(AccountTest, TimeInWhichProfdWasStoppedIsCountedInItsOwnWindowOnly) {
  Subprocess& program = StartProgram("split", {"1e9"});
  // Each CPU has a ring, and two would hold all its samples.
  OutputOf({"taskset", "--cpu-list", "--pid", std::to_string(sched_getcpu()), PidOf(program)});
  const Subprocess& daemon = AttachTo(program, {"--period=250us"});
  daemon.Signal(SIGSTOP);
  program.Tell();
  WaitUntil("CPU time", [&] { return CpuSecondsOf(program.pid()) > 0.8; });
  daemon.Signal(SIGCONT);

  const double least_ms = 1000 * CpuSecondsOf(program.pid());
  const v1::Header header = FetchMessage().header();
  const double max_ms = 1000 * CpuSecondsOf(program.pid());
  EXPECT_GE(UnsampledMs(header), 200);
  // Once a gap is shown, the sum is the scheduler's count, and owes nothing to chance.
  EXPECT_GE(SampledMs(header) + UnsampledMs(header), 0.95 * least_ms);
  EXPECT_LE(SampledMs(header) + UnsampledMs(header), 1.05 * max_ms);
  EXPECT_GE(Status().losses().unsampled_ns(), 200e6);

  program.Signal(SIGSTOP);
  Status();
  v1::FetchRequest later;
  later.set_duration_ns(100'000'000);
  EXPECT_LE(UnsampledMs(FetchMessage(later).header()), 20);
}

std::filesystem::directory_iterator EntriesOf(const Subprocess& process,
                                              const std::string& folder) {
  return std::filesystem::directory_iterator("/proc/" + PidOf(process) + "/" + folder);
}

// Stops the daemon's timers behind its back, as if the host delivered no ticks.
void SilenceEvents(const Subprocess& daemon) {
  const ScopedFd process(syscall(SYS_pidfd_open, daemon.pid(), 0));
  for (const auto& entry : EntriesOf(daemon, "fd")) {
    std::error_code closed;
    if (std::filesystem::read_symlink(entry, closed) != "anon_inode:[perf_event]") continue;
    const ScopedFd event(
        syscall(SYS_pidfd_getfd, process.get(), std::stoi(entry.path().filename()), 0));
    ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
}

// Runs the daemon's own BPF program for a step of a CPU's hotplug. Returns whether it could.
bool FeignHotplug(const Subprocess& daemon) {
  for (const auto& entry : EntriesOf(daemon, "fdinfo")) {
    const std::string link = ReadFile(entry.path()).value_or("");
    if (link.find("cpuhp_exit") == std::string::npos) continue;
    const std::string key = "prog_id:";
    const ScopedFd program(
        bpf_prog_get_fd_by_id(std::stoul(link.substr(link.find(key) + key.size()))));
    bpf_test_run_opts options{.sz = sizeof(options)};
    return bpf_prog_test_run_opts(program.get(), &options) == 0;
  }
  return false;
}

using MissedTicksTest = BothEventsTest;
WITH_BOTH_EVENTS(MissedTicksTest);

TEST_P(MissedTicksTest, TimeWithoutTicksIsCountedThoughNothingReportsALoss) {
  Subprocess& program = StartProgram("split", {"1e9"});
  const Subprocess& daemon = AttachTo(program);
  program.Tell();
  AwaitSamples(200);
  SilenceEvents(daemon);
  const double silenced_at = CpuSecondsOf(program.pid());
  WaitUntil("CPU time", [&] { return CpuSecondsOf(program.pid()) > silenced_at + 0.6; });
  const std::string report = Ctl({"fetch", "--duration=500ms"});
  EXPECT_THAT(report, AllOf(HasSubstr("ran for"), HasSubstr("of CPU unsampled, likely from"),
                            Not(HasSubstr("no CPU time"))));

  program.Signal(SIGSTOP);
  const v1::Header header = FetchMessage().header();
  const double cpu_ms = 1000 * CpuSecondsOf(program.pid());
  EXPECT_EQ(header.losses().ring_full(), 0);
  EXPECT_GE(UnsampledMs(header), 500);
  EXPECT_NEAR(SampledMs(header) + UnsampledMs(header), cpu_ms, 0.05 * cpu_ms);
}

TEST_F(ProfdTest, SamplingStartsAgainAfterAHotplugHasEndedItsEvents) {
  REQUIRE_ROOT();
  events_ = "per-cpu";
  Subprocess& program = StartProgram("split", {"1e9"});
  const Subprocess& daemon = AttachTo(program);
  SilenceEvents(daemon);
  program.Tell();
  WaitUntil("CPU time", [&] { return CpuSecondsOf(program.pid()) > 0.3; });
  ASSERT_TRUE(FeignHotplug(daemon));
  AwaitSamples(200);
  EXPECT_GE(Fetch().Complete().PercentWith("main;round_of_work"), 95);
  const v1::Losses losses = FetchMessage().header().losses();
  EXPECT_GE(losses.unsampled_ns(), 200e6);
  EXPECT_THAT(losses.unsampled_cause(), HasSubstr("a CPU that came online"));
}

}  // namespace
}  // namespace profd::testing
