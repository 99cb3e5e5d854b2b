// Bad input gets a short error that says what to do, and the right exit status.

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "base/io/file.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

// Above the largest pid that Linux allows.
constexpr const char* kNoSuchPid = "99999999";

class ErrorsTest : public ProfdTest {
 protected:
  void ExpectError(const Argv& command, int status, const Argv& phrases) {
    const Outcome outcome = Spawn(command).Wait();
    SCOPED_TRACE(command.back());
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.out, "");
    EXPECT_LE(std::ranges::count(outcome.err, '\n'), 2) << outcome.err;
    for (const std::string& phrase : phrases) EXPECT_THAT(outcome.err, HasSubstr(phrase));
  }

  std::string IdlePid() { return PidOf(StartProgram("split", {"1"})); }
};

TEST_F(ErrorsTest, NoSuchProcess) {
  ExpectError(Profd({"--pid", kNoSuchPid}), 1, {"no process has the id 99999999", "pgrep"});
  StartDaemon();
  ExpectError(Profctl({"attach", kNoSuchPid}), 1, {"no process has the id 99999999"});
  ExpectError(Profctl({"detach", kNoSuchPid}), 1, {"not being sampled", "profctl status"});
  ExpectError(Profd({"--pid", kNoSuchPid}), 1, {"no process has the id 99999999"});
}

TEST_F(ErrorsTest, AProcessThatHasExited) {
  const Subprocess& zombie = Spawn({"true"});
  WaitUntil("it to exit", [&] { return !zombie.running(); });
  ExpectError(Profd({"--pid", PidOf(zombie)}), 1, {"has exited"});
}

TEST_F(ErrorsTest, BadFlags) {
  ExpectError(Profd({"--frobnicate"}), 2, {"--frobnicate", "--help"});
  ExpectError(Profd({"--pid", "abc"}), 2, {"--pid", "'abc'"});
  ExpectError(Profd({"--pid"}), 2, {"--pid"});
  ExpectError(Profd({"--period", "10"}), 2, {"--period", "unit"});
  ExpectError(Profd({"--period=1us"}), 2, {"50us"});
  ExpectError(Profd({"--depth=0"}), 2, {"--depth"});
  ExpectError(Profd({"--stack-copy=1M"}), 2, {"64K"});
  ExpectError(Profd({"--events=some"}), 2, {"per-thread"});
  ExpectError(Profd({"-o", "out.xyz", "--", "true"}), 2, {"folded"});
  ExpectError(Profd({"sleep"}), 2, {"profd -- COMMAND"});
  ExpectError(Profd({"--pid=1", "--", "true"}), 2, {"not both"});
  ExpectError(Profctl({"fetch", "--frobnicate"}), 2, {"--frobnicate"});
  ExpectError(Profctl({"fetch", "--format=xml"}), 2, {"folded"});
}

TEST_F(ErrorsTest, AFlagThatWouldDoNothingIsRefusedByName) {
  const Argv once = {"--pid", kNoSuchPid, "--duration=1s"};
  for (const auto& [flags, phrase] : std::vector<std::pair<Argv, std::string>>{
           {{"--kind=wall"}, "--kind has no effect without --duration, -o or a command"},
           {{"--kind=disk", "--", "true"}, "--kind: it takes cpu, "},
           {{"--alloc=total", "--", "true"}, "--alloc is for allocation profiles"},
           {{"--duration=1s"}, "--duration needs a process"},
           {{"--duration=1s", "--", "true"}, "--duration is not for a command"},
           {once + Argv{"--http=0"}, "--http has no effect with --duration"},
           {once + Argv{"--profile-dir=p"}, "--profile-dir has no effect with --duration"},
           {once + Argv{"--kind=cpu", "--native-alloc"}, "--native-alloc has no effect"},
           {once + Argv{"--alloc-interval=1"}, "--alloc-interval has no effect"},
           {{"--sampler=ptrace", "--events=per-cpu"}, "--events has no effect"},
           {{"--profile-every=5s"}, "--profile-every has no effect without --profile-dir"},
           {{"--http-host=a"}, "--http-host has no effect without --http"},
           {{"--tls-ca=a"}, "--tls-ca has no effect without --listen"},
           {{"--read-filters"}, "--read-filters takes no --"},
           {{"--unit=a,b"}, "is not one name"},
           {{"--pid", ""}, "the list of process ids is empty"}}) {
    ExpectError(Profd(flags), 2, {phrase});
  }
}

TEST_F(ErrorsTest, ACommandThatCannotBeProfiledDoesNotRun) {
  ExpectError(Profd({"--", "no-such-program"}), 1, {"cannot run no-such-program"});
  ExpectError(Profd({"-o", "missing/out.txt", "--", "echo", "ran"}), 1, {"cannot write missing/"});
  spawn_options_.prepare = [] { DenySystemCall(SYS_perf_event_open); };
  ExpectError(Profd({"--", "echo", "ran"}), 1, {"seccomp", "--cap-add PERFMON"});
}

TEST_F(ErrorsTest, NoDaemon) {
  ExpectError(Profctl({"fetch"}), 1, {"no daemon", socket_, "profd --pid"});
}

TEST_F(ErrorsTest, AStaleSocketIsExplainedAndThenReplaced) {
  Subprocess& killed = StartDaemon();
  killed.Signal(SIGKILL);
  killed.Wait();
  ExpectError(Profctl({"status"}), 1, {"stale", "profd --pid"});
  const pid_t successor = StartDaemon().pid();
  EXPECT_EQ(Status().pid(), successor);
}

TEST_F(ErrorsTest, AFileAtTheSocketsPathIsLeftAlone) {
  scratch_.Write("profd.sock", "precious");
  ExpectError(Profd({}), 1, {"not a socket"});
  EXPECT_EQ(*ReadFile(socket_), "precious");
}

TEST_F(ErrorsTest, ASecondDaemonHandsOverItsTargets) {
  StartDaemon();
  const std::string pid = IdlePid();
  ExpectError(Profd({"--pid", pid, "--period=2ms", "--depth=512", "-o", "a.txt"}), 1,
              {"keeps its own settings. Leave out --output, --period, or"});
  EXPECT_EQ(Status().targets_size(), 0);
  ExpectError(Profd({"--pid", pid, "--depth=512"}), 0, {"handed process " + pid});
  EXPECT_EQ(std::to_string(Status().targets(0).pid()), pid);
  ExpectError(Profd({}), 1, {"already listening"});
  const Outcome launched = Spawn(Profd({"--", "true"})).Wait();
  EXPECT_EQ(launched.status, 0);
  EXPECT_THAT(launched.err, HasSubstr("listening at " + socket_ + "."));
}

TEST_F(ErrorsTest, AnotherUsersProcess) {
  REQUIRE_ROOT();
  const std::string pid = IdlePid();
  DropPrivilege();
  if (IsSkipped()) return;
  ExpectError(Profd({"--pid", pid}), 1, {"user 0", "sudo", "CAP_SYS_PTRACE"});
}

TEST_F(ErrorsTest, AnotherUsersDaemon) {
  REQUIRE_ROOT();
  DropPrivilege();
  if (IsSkipped()) return;
  StartDaemon();
  struct stat info{};
  ASSERT_EQ(stat(socket_.c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0600);
  spawn_options_.user = kNobody - 1;
  ExpectError(Profctl({"status"}), 1, {"another user's", "sudo"});
  ASSERT_EQ(chmod(socket_.c_str(), 0666), 0);
  ExpectError(Profctl({"status"}), 1, {"not you or root"});
}

class UnprivilegedTest : public ErrorsTest {
 protected:
  void SetUp() override {
    ErrorsTest::SetUp();
    DropPrivilege();
  }
};

TEST_F(UnprivilegedTest, PerCpuEventsAreRefusedAndAutoDoesWithout) {
  ExpectError(Profd({"--events=per-cpu"}), 1, {"CAP_BPF", "sudo", "--events=per-thread"});
  StartDaemon();
  EXPECT_EQ(Status().events(), "per-thread");
  EXPECT_THAT(Status().advice(0), HasSubstr("sudo"));
}

TEST_F(UnprivilegedTest, TooFewDescriptorsNamesTheLimit) {
  const std::string pid = PidOf(StartProgram("family", {"crowd"}));
  spawn_options_.prepare = [] { LimitResource(RLIMIT_NOFILE, 256); };
  ExpectError(Profd({"--pid", pid}), 1, {"256", "ulimit -n"});
}

TEST_F(UnprivilegedTest, NoLockedMemoryGivesSmallRingsAndThenNamesTheLimit) {
  // The kernel's allowance is per user, and other tests run as nobody.
  REQUIRE_ROOT();
  spawn_options_.user = kNobody - 1;
  spawn_options_.prepare = [] { LimitResource(RLIMIT_MEMLOCK, 0); };
  RunAttached("named_a", {}, {"--stack-copy=2K"});
  EXPECT_LE(Status().ring_bytes(), 512 * 1024);
  EXPECT_GE(Fetch().With("in_a").total(), 100);
  ExpectError(Profd({"--socket", socket_ + "2"}), 1, {"locked memory", "ulimit -l"});
}

}  // namespace
}  // namespace profd::testing
