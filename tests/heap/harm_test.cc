// Tracking never changes what the target does, and refuses where it might.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/io/file.h"
#include "collector/heap/program/loaded_program.h"
#include "tests/heap/filters.h"
#include "tests/heap/tracked.h"
#include "tests/support/privilege.h"
#include "tests/support/scratch.h"

namespace {

// If set, the process dies before that many more writes to a target have been made.
int& WritesBeforeDeath() {
  static int count = -1;
  return count;
}

}  // namespace

extern "C" ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  if (WritesBeforeDeath() == 0) raise(SIGKILL);
  if (WritesBeforeDeath() > 0) --WritesBeforeDeath();
  return syscall(SYS_pwrite64, fd, data, size, offset);
}

namespace profd::testing {
namespace {

using Phase = HeapStatus::Phase;

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

// Runs `body` in a process of its own, and returns whether that exited with true.
bool SucceedsInChild(const std::function<bool()>& body) {
  const pid_t pid = fork();
  if (pid == 0) {
    try {
      _exit(body() ? 0 : 1);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(1);
    }
  }
  int status = -1;
  waitpid(pid, &status, 0);
  return status == 0;
}

void ExpectExactTracking(HeapTarget& target, const HeapOptions& options = {.interval = 1}) {
  Tracked tracked(target.pid(), options);
  tracked.Run(target, "leak 20 1001");
  tracked.Run(target, "churn 20 1001");
  EXPECT_EQ(tracked.Total(1001).objects, 40);
  EXPECT_EQ(tracked.Live(1001).objects, 20);
}

// No byte of its code or of the unused ends of its pages has changed.
void ExpectRefused(HeapTarget& target, const std::string& reason, const HeapOptions& options = {}) {
  EXPECT_TRUE(SucceedsInChild([&] {
    WritesBeforeDeath() = 0;
    return RefusalOf(target.pid(), options) != "tracked";
  }));
  EXPECT_MENTIONS(RefusalOf(target.pid(), options), reason);
  target.Run("churn 10 10");
}

TEST(HarmTest, TheTargetSurvivesDeathAfterAnyWrite) {
  for (const std::vector<std::string>& environment : {Argv{}, Argv{kJemalloc}}) {
    bool finished = false;
    int writes = 0;
    for (; !finished; ++writes) {
      HeapTarget target({kTarget}, {.environment = environment});
      const std::string original = target.Code();
      finished = SucceedsInChild([&] {
        WritesBeforeDeath() = writes;
        return HeapTracker::Start(target.pid(), {.interval = 1}).ok();
      });
      target.Run("forms 1");
      ExpectExactTracking(target);
      ASSERT_TRUE(target.Code() == original) << "after " << writes << " writes";
    }
    // About 30 for glibc, and one or two more or fewer from run to run.
    EXPECT_GT(writes, 20);
  }
}

TEST(HarmTest, TheNextTrackerTakesOverAFullRing) {
  HeapTarget target;
  const auto agents = [&] {
    const auto maps = *ProcDir::Open(target.pid())->Maps();
    return std::ranges::count_if(
        maps, [](auto& entry) { return entry.writable && entry.path == "/memfd:profd-heap"; });
  };
  EXPECT_FALSE(SucceedsInChild([&] {
    const Tracked tracked(target.pid());
    return raise(SIGKILL) == 0;
  }));
  target.Run("leak 300000 1001");
  ExpectExactTracking(target);
  EXPECT_EQ(agents(), 1);
}

TEST(HarmTest, ASecondTrackerIsRefused) {
  HeapTarget target;
  Tracked first(target.pid());
  EXPECT_MENTIONS(RefusalOf(target.pid()), "another profd");
  first.Run(target, "leak 3 10");
  EXPECT_MENTIONS(RefusalOf(target.pid()), "another profd");
  first.Run(target, "leak 3 10");
  EXPECT_EQ(first.Live().objects, 6);
}

TEST(HarmTest, ThreadsThatAllocateAndLoadLibrariesKeepGoing) {
  HeapTarget target({kTarget, "load 4 1"});
  for (int attach = 0; attach < 200; ++attach) {
    Tracked tracked(target.pid(), {.interval = attach % 2 == 0 ? 512U << 10 : 64U << 10});
    if (attach % 20 == 0) tracked.Run(target, "progress");
  }
  target.Run("progress");
}

TEST(HarmTest, AProgramThatKeepsExecingFinishes) {
  HeapTarget target;
  target.Tell("exec 1000");
  int attaches = 0;
  while (target.running() && target.out().find("last program") == std::string::npos) {
    attaches += RefusalOf(target.pid()) == "tracked";
  }
  target.Tell("exit");
  EXPECT_EQ(target.Wait().status, 0);
  RecordProperty("attaches", attaches);
}

TEST(HarmTest, WaitsAreNotInterrupted) {
  HeapTarget target({kTarget, "waits", "load 1"});
  for (int attach = 0; attach < 50; ++attach) Tracked tracked(target.pid(), {});
  target.Run("progress");
}

TEST(HarmTest, AStoppedProcessStaysStopped) {
  HeapTarget target({kTarget, "load 2"});
  const auto state = [&] { return ProcDir::Open(target.pid())->Status()->state; };
  target.Signal(SIGSTOP);
  WaitUntil("it stops", [&] { return state() == 'T'; });
  Tracked tracked(target.pid(), {});
  EXPECT_EQ(state(), 'T');
  target.Signal(SIGCONT);
  tracked.Await(Phase::kTracking);
}

TEST(HarmTest, StopAndContinueFromElsewhereKeepTheirMeaning) {
  REQUIRE_ROOT();
  // Its filter is read under ptrace.
  HeapTarget target({kTarget, "container", "load 2"});
  const auto status = [&] { return *ProcDir::Open(target.pid())->Status(); };
  {
    const std::jthread job_control([&](const std::stop_token& stop) {
      for (int turn = 0; !stop.stop_requested(); ++turn) {
        target.Signal(turn % 2 == 0 ? SIGSTOP : SIGCONT);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    });
    for (int attach = 0; attach < 30; ++attach) EXPECT_EQ(RefusalOf(target.pid()), "tracked");
  }
  target.Signal(SIGCONT);
  target.Run("progress");

  const HeapTarget stopped({kTarget, "container"});
  stopped.Signal(SIGSTOP);
  const auto is_stopped = [&] { return ProcDir::Open(stopped.pid())->Status()->state == 'T'; };
  WaitUntil("it stops", is_stopped);
  EXPECT_EQ(RefusalOf(stopped.pid()), "tracked");
  WaitUntil("it is stopped still", is_stopped);
  EXPECT_EQ(status().tracer, 0);
}

TEST(HarmTest, TrackingBeginsWhenADebuggerLeaves) {
  REQUIRE_ROOT();
  for (const char* confinement : {"churn 1 1", "container"}) {
    HeapTarget target({kTarget, confinement});
    Subprocess gdb({"gdb", "-nx", "-q", "--readnever", "-p", PidOf(target)});
    WaitUntil("gdb", [&] { return ProcDir::Open(target.pid())->Status()->state == 't'; });
    Tracked tracked(HeapTracker::Start(target.pid(), {.interval = 1}));
    EXPECT_MENTIONS(tracked.tracker->status().delay, "a debugger");
    gdb.Tell("detach");
    WaitUntil("the hooks", [&] { return !tracked.tracker->status().is_delayed(); });
    tracked.Run(target, "leak 5 10");
    EXPECT_EQ(tracked.Live().objects, 5);
  }
}

TEST(HarmTest, AnAgentIsTakenOverWithoutAStop) {
  REQUIRE_ROOT();
  HeapTarget target;
  ExpectExactTracking(target);
  target.Run("strict-mode");
  ExpectExactTracking(target);
}

TEST(HarmTest, TheAgentLeavesTheStackItsRoom) {
  for (const rlim_t room : {rlim_t{8} << 20, rlim_t{200} << 30, RLIM_INFINITY}) {
    HeapTarget target({kTarget}, {.prepare = [room] {
                        const rlimit limit{room, RLIM_INFINITY};
                        setrlimit(RLIMIT_STACK, &limit);
                      }});
    ExpectExactTracking(target);
    const std::vector<MapsEntry> maps = *ProcDir::Open(target.pid())->Maps();
    const MapsEntry& stack = *std::ranges::find(maps, "[stack]", &MapsEntry::path);
    for (const MapsEntry& entry : maps) {
      if (entry.path != "/memfd:profd-heap") continue;
      EXPECT_GT(stack.range.start - entry.range.end, std::min(room, rlim_t{1} << 45));
    }
  }
}

TEST(HarmTest, ALibraryStillFindsAnotherByItsRunpath) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "origin");
  EXPECT_GT(tracked.Total().objects, 0);
}

TEST(HarmTest, SignalHandlersCanUnwindFromInsideTheHooks) {
  for (const uint64_t interval : {1, 512 << 10}) {
    HeapTarget target({kTarget}, {.environment = {interval == 1 ? kJemalloc : "A=b"}});
    Tracked tracked(target.pid(), {.interval = interval});
    tracked.Run(target, "backtraces 3000");
    EXPECT_GT(tracked.Total(88).objects, 0);
    EXPECT_EQ(tracked.Live(88).objects, 0);
  }
}

TEST(HarmTest, AFibersStackIsNotReadPastItsEnd) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "fiber");
  EXPECT_EQ(tracked.Live(777).objects, 20);
  EXPECT_EQ(tracked.tracker->status().counters.short_stacks, 0U);
  EXPECT_LT(tracked.Last(777).state.stack.size(), 4096U);
  EXPECT_FALSE(tracked.Last(777).state.stack_cut);
}

TEST(HarmTest, ForkedChildrenRunAndAreNotCounted) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "forks 4 125");
  EXPECT_EQ(tracked.Live(1111).objects, 500);
  EXPECT_EQ(tracked.Total(2222).objects + tracked.Total(88).objects, 0);
}

TEST(HarmTest, WithoutPerfEventsAStackHasOnePageAndIsMarked) {
  HeapTarget target;
  EXPECT_TRUE(SucceedsInChild([&] {
    if (!Filter().On({SYS_perf_event_open}, SECCOMP_RET_ERRNO | EPERM).Install()) return false;
    Tracked tracked(target.pid());
    target.Tell("leak 7 1001");
    WaitUntil("the leak", [&] { return tracked.Drain(), tracked.Live().objects == 7; });
    const HeapStatus status = tracked.tracker->status();
    const ThreadState& state = tracked.Last(1001).state;
    EXPECT_EQ(status.counters.short_stacks, 7U);
    EXPECT_NE(status.stack_refusal, "");
    EXPECT_TRUE(state.stack_cut);
    EXPECT_EQ((state.registers[kStackPointer] + state.stack.size()) % 4096, 0U);
    return !HasFailure();
  }));
}

TEST(HarmTest, BreakpointsCanBeLentAndTakenBack) {
  HeapTarget target;
  Tracked tracked(target.pid());
  for (const bool lends : {true, false}) {
    tracked.tracker->LendBreakpoints(lends);
    tracked.Run(target, "leak 7 1001");
    EXPECT_EQ(tracked.tracker->status().counters.short_stacks, 7U);
  }
  EXPECT_EQ(tracked.Live().objects, 14);
  EXPECT_MENTIONS(tracked.tracker->status().stack_refusal, "class-alloc");
}

TEST(HarmTest, AKernelWorkerIsNotTakenForAThread) {
  HeapTarget target({kTarget, "kernel-worker"});
  SKIP_UNLESS(target.Await("ring ") == "0", "io_uring is not available");
  ExpectExactTracking(target);
}

TEST(HarmTest, WorksWithoutPrivilege) {
  REQUIRE_ROOT();
  const Scratch scratch;
  HeapTarget target({scratch.Copy(kTarget, "target")}, {.user = kNobody});
  HeapTarget confined({scratch.PathOf("target"), "container"}, {.user = kNobody});
  const HeapTarget roots;
  EXPECT_TRUE(SucceedsInChild([&] {
    if (setgid(kNobody) != 0 || setuid(kNobody) != 0 || prctl(PR_SET_DUMPABLE, 1) != 0)
      return false;
    const auto leaks_seen = [](HeapTarget& each, const HeapOptions& options) {
      Tracked tracked(each.pid(), options);
      each.Tell("leak 5 10");
      WaitUntil("the leak", [&] { return tracked.Drain(), tracked.Live().objects == 5; });
    };
    leaks_seen(target, {.interval = 1});
    leaks_seen(target, {.interval = 1});
    EXPECT_MENTIONS(RefusalOf(roots.pid()), "Run profd as root");
    EXPECT_MENTIONS(RefusalOf(confined.pid()), "--allow-seccomp");
    leaks_seen(confined, {.interval = 1, .allow_seccomp = true});
    return !HasFailure();
  }));
}

TEST(HarmTest, WorksInsideNamespaces) {
  REQUIRE_ROOT();
  HeapTarget target({"unshare", "--pid", "--mount-proc", "--time", "--monotonic=99999", "--fork",
                     "--kill-child", kTarget});
  const pid_t pid = ProcDir::Open(target.pid())->Children().at(0);
  Tracked tracked(pid);
  const MonoTime before = Now();
  target.Run("leak 5 10");
  const MonoTime after = Now();
  tracked.Drain();
  EXPECT_EQ(tracked.Live().objects, 5);
  EXPECT_EQ(tracked.Last(10).tid, pid);
  EXPECT_TRUE((TimeRange{before, after}.Contains(tracked.Last(10).time)));
}

TEST(RefusalTest, NamesAnUnknownAllocator) {
  HeapTarget linked({"tests/heap/target_own_malloc"});
  ExpectRefused(linked, "unknown allocator, the malloc in target_own_malloc");
  HeapTarget preloaded({kTarget}, {.environment = {"LD_PRELOAD=tests/heap/libown_malloc.so"}});
  ExpectRefused(preloaded, "unknown allocator, the malloc in libown_malloc.so");
  HeapTarget debugging({kTarget}, {.environment = {"LD_PRELOAD=libtcmalloc_minimal_debug.so.4"}});
  ExpectRefused(debugging, "tcmalloc's debugging build");
}

TEST(RefusalTest, AStrippedStaticProgram) {
  const Scratch scratch;
  OutputOf({"strip", "-o", scratch.PathOf("stripped"), "tests/heap/target_static"});
  HeapTarget target({scratch.PathOf("stripped")});
  ExpectRefused(target, "stripped is linked statically and has no symbol for malloc");
}

TEST(RefusalTest, AnUnknownPrologue) {
  HeapTarget target({kTarget}, {.environment = {"LD_PRELOAD=tests/heap/libodd_prologue.so"}});
  ExpectRefused(target, "malloc in libodd_prologue.so cannot be hooked, because its prologue");
}

TEST(RefusalTest, ANewProgramThatNeverLoadsLibc) {
  HeapTarget target({"sh", "-c", "echo ready; read go; exec tests/heap/idle_without_libc"});
  Tracked tracked(target.pid());
  target.Tell();
  tracked.Await(Phase::kFailed);
  EXPECT_MENTIONS(std::string(tracked.tracker->status().error.message()), "no C library");
}

TEST(RefusalTest, NoInject) {
  HeapTarget target;
  ExpectRefused(target, "--no-inject", {.inject = false});
}

TEST(RefusalTest, A32BitProgram) {
  const HeapTarget target({"tests/heap/idle_32_bit"});
  EXPECT_MENTIONS(RefusalOf(target.pid()), "32-bit");
}

TEST(RefusalTest, CodeThatAnotherToolHasPatched) {
  HeapTarget target;
  const ProcDir process = *ProcDir::Open(target.pid());
  const TargetMemory memory = *TargetMemory::Open(process);
  const VirtualAddress valloc = InspectProgram(process, memory)->libc->Find("valloc")->address;
  ASSERT_TRUE(memory.Write(valloc, BytesOf(uint8_t{0xcc})).ok());
  ExpectRefused(target, "the code of valloc differs");
}

TEST(RefusalTest, AKernelThatForbidsTheWrite) {
  HeapTarget target;
  const std::string original = target.Code();
  // Such a kernel fails the write with EIO.
  EXPECT_TRUE(SucceedsInChild([&] {
    return Filter().On({SYS_pwrite64}, SECCOMP_RET_ERRNO | EIO).Install() &&
           RefusalOf(target.pid()).find("the kernel forbids writing") != std::string::npos;
  }));
  EXPECT_TRUE(target.Code() == original);
}

SpawnOptions WithLimit(int resource, rlim_t value) {
  return {.prepare = [=] { LimitResource(resource, value); }};
}

TEST(HarmTest, TheTargetsLimitOnFileSizeDoesNotMatter) {
  HeapTarget target({kTarget}, WithLimit(RLIMIT_FSIZE, 1 << 20));
  ExpectExactTracking(target);
}

TEST(RefusalTest, ATargetNearItsLimitOnAddressSpace) {
  HeapTarget target({kTarget}, WithLimit(RLIMIT_AS, 20 << 20));
  ExpectRefused(target, "limit on address space");
}

TEST(RefusalTest, ATargetThatCannotMapTheAgentIsLeftAsItWas) {
  HeapTarget target({kTarget}, {.prepare = [] {
                      Filter().On({SYS_madvise}, SECCOMP_RET_ERRNO | ENOSYS).Install();
                    }});
  const auto state = [&] {
    return target.Code() + *ReadFile("/proc/" + PidOf(target) + "/maps") +
           std::to_string(std::distance(
               std::filesystem::directory_iterator("/proc/" + PidOf(target) + "/fd"), {}));
  };
  const std::string before = state();
  // A profd with a filter of its own cannot read the target's.
  EXPECT_TRUE(SucceedsInChild([&] {
    if (!Filter().Install()) return false;
    EXPECT_MENTIONS(RefusalOf(target.pid(), {.allow_seccomp = true}), "its madvise failed");
    return !HasFailure();
  }));
  EXPECT_TRUE(state() == before);
  target.Run("forms 1");
}

TEST(SeccompTest, AFilterThatKillsForTheAgentIsRefusedEvenIfAllowed) {
  REQUIRE_ROOT();
  HeapTarget target({kTarget, "container", "forbid-memfd", "write-xor-execute"});
  ExpectRefused(target, "forbids memfd_create");
  ExpectRefused(target, "forbids memfd_create", {.allow_seccomp = true});
}

TEST(SeccompTest, AThreadWithoutAFilterStartsTheAgent) {
  HeapTarget target({kTarget, "forbid-memfd-in-thread"});
  target.Await("thread confined");
  ExpectExactTracking(target);
}

TEST(SeccompTest, FiltersThatAllowTheAgentAreTracked) {
  REQUIRE_ROOT();
  for (const char* filter : {"container", "write-xor-execute"}) {
    HeapTarget target({kTarget, filter});
    ExpectExactTracking(target);
  }
}

TEST(SeccompTest, ReadingAFilterInterruptsNoWait) {
  REQUIRE_ROOT();
  HeapTarget target({kTarget, "container", "waits"});
  target.Run("progress");
  EXPECT_EQ(RefusalOf(target.pid()), "tracked");
  target.Run("progress");
}

TEST(SeccompTest, ALongTimeoutIsNotStretched) {
  REQUIRE_ROOT();
  HeapTarget target({kTarget, "container"});
  target.Send("long-wait");
  const std::string call = "/proc/" + PidOf(target) + "/syscall";
  WaitUntil("it waits", [&] { return ReadFile(call)->starts_with("232 "); });
  EXPECT_MENTIONS(RefusalOf(target.pid()), "delayed: it sleeps in a call");
  EXPECT_TRUE(target.running());
}

TEST(SeccompTest, ASleepIsNotResumedByACallThatTheFilterForbids) {
  REQUIRE_ROOT();
  HeapTarget target({kTarget, "forbid-restart", "sleeps"});
  target.Send("sleep 300");
  const std::string call = "/proc/" + PidOf(target) + "/syscall";
  WaitUntil("it sleeps", [&] { return ReadFile(call)->starts_with("230 "); });
  Tracked tracked(target.pid());
  tracked.Run(target, "progress");
}

TEST(SeccompTest, ALaterFilterCannotKill) {
  for (const char* confinement : {"only-io", "strict-mode"}) {
    for (const bool agent_started : {false, true}) {
      HeapTarget target({kTarget, "churn 1 1"});
      Tracked tracked(target.pid());
      if (agent_started) tracked.Run(target, "churn 1 1");
      tracked.Run(target, confinement);
      tracked.Run(target, "leak 10 100");
      tracked.Run(target, "churn 10 100");
      EXPECT_EQ(tracked.Total(100).objects, 20) << confinement;
      EXPECT_EQ(tracked.Live(100).objects, 10) << confinement;
    }
  }
}

TEST(SeccompTest, StrictModeIsRefused) {
  HeapTarget target({kTarget, "churn 1 1", "strict-mode"});
  ExpectRefused(target, "strict mode");
}

// A shell stands in for the launcher's held child.
class LaunchTest : public ::testing::Test {
 protected:
  void Launch(const Argv& command, const HeapOptions& options = {.interval = 1},
              const Argv& environment = {}) {
    const Argv hold = {"sh", "-c", "echo ready; read go; exec \"$@\"", "sh"};
    target_.emplace(hold + command, SpawnOptions{.environment = environment});
    tracked_.emplace(HeapTracker::StartAtLaunch(target_->pid(), options));
    target_->Tell();
  }

  void ExpectWholeLifeSeen() {
    tracked_->Await(Phase::kStopped);
    EXPECT_EQ(target_->Wait().status, 0) << target_->out();
    EXPECT_EQ(target_->err(), "");
    EXPECT_TRUE(tracked_->tracker->status().from_first_allocation);
    EXPECT_EQ(tracked_->Total(1001).objects, 30);
    EXPECT_EQ(tracked_->Live(1001).objects, 10);
  }

  const Argv life_ = {"leak 10 1001", "churn 20 1001", "exit"};
  std::optional<HeapTarget> target_;
  std::optional<Tracked> tracked_;
};

TEST_F(LaunchTest, SeesLibraryConstructorsAndAllUntilExit) {
  Launch(Argv{kTarget} + life_);
  ExpectWholeLifeSeen();
  // libstdc++ sets aside room for exceptions before main.
  EXPECT_GT(tracked_->Live().bytes, 64 << 10);
}

TEST_F(LaunchTest, ServesEveryAllocator) {
  for (const char* program : {"target_static", "target_jemalloc", "target_tcmalloc"}) {
    Launch(Argv{std::string("tests/heap/") + program} + life_);
    ExpectWholeLifeSeen();
  }
  Launch(Argv{kTarget} + life_, {.interval = 1}, {kJemalloc});
  ExpectWholeLifeSeen();
}

TEST_F(LaunchTest, FollowsWrappersAndServesUnderNoInject) {
  Launch(Argv{"env", "sh", "-c", "ls / >/dev/null; exec \"$@\"", "sh", kTarget} + life_,
         {.interval = 1, .inject = false});
  ExpectWholeLifeSeen();
}

TEST_F(LaunchTest, ServesAnUnknownPrologue) {
  Launch(Argv{kTarget} + life_, {.interval = 1}, {"LD_PRELOAD=tests/heap/libodd_prologue.so"});
  ExpectWholeLifeSeen();
}

TEST_F(LaunchTest, ServesUnderAFilterThatForbidsMemfd) {
  Launch(Argv{kTarget, "forbid-memfd"} + life_);
  ExpectWholeLifeSeen();

  // Here the filter is older than the program.
  Launch({kTarget, "forbid-memfd", "exec 1"});
  target_->Await("last program");
  for (const std::string& command : life_) target_->Tell(command);
  ExpectWholeLifeSeen();
}

TEST_F(LaunchTest, KeepsToAFilterThatItSawInstalledAndCannotRead) {
  EXPECT_TRUE(SucceedsInChild([&] {
    if (!Filter().Install()) return false;
    Launch({kTarget, "forbid-madvise", "exec 1"});
    target_->Await("last program");
    tracked_->Await(Phase::kFailed);
    EXPECT_MENTIONS(std::string(tracked_->tracker->status().error.message()), "forbids madvise");
    target_->Tell("exit");
    return target_->Wait().status == 0 && !HasFailure();
  }));
}

TEST_F(LaunchTest, TheEndOfTheTraceBreaksNoWait) {
  Launch(Argv{kTarget, "wait-after-child"} + life_);
  ExpectWholeLifeSeen();
}

TEST_F(LaunchTest, ARefusedCommandRunsAllTheSame) {
  Launch(Argv{"tests/heap/target_own_malloc"} + life_);
  EXPECT_EQ(target_->Wait().status, 0);
  tracked_->Await(Phase::kFailed);
  EXPECT_MENTIONS(std::string(tracked_->tracker->status().error.message()), "unknown allocator");
}

}  // namespace
}  // namespace profd::testing
