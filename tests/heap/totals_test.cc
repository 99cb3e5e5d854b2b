// The tracker reports what programs with a known truth allocate.

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "collector/heap/program/loaded_program.h"
#include "tests/heap/tracked.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

using Phase = HeapStatus::Phase;

#define EXPECT_ESTIMATES(sum, truth) \
  EXPECT_NEAR((sum).bytes, truth, std::sqrt((sum).variance) * kStandardErrors)

struct Build {
  std::string label;
  Argv command;
  std::vector<std::string> environment;
  std::string allocator;
};

constexpr char kMuslTarget[] = "tests/heap/target_musl";

// The libraries that tools/heap-matrix has unpacked, each under its own suite's loader.
std::vector<Build> UnpackedBuilds(bool with_cpp) {
  const char* roots = std::getenv("PROFD_ALLOCATOR_ROOTS");
  std::vector<Build> builds;
  for (const absl::string_view each : absl::StrSplit(roots ? roots : "", ':', absl::SkipEmpty())) {
    const std::filesystem::path root{std::string(each)};
    const std::string label = "Debian_" + root.parent_path().filename().string() + "_";
    if (!with_cpp) {
      const Argv command = {root / "usr/lib/x86_64-linux-musl/libc.so", kMuslTarget};
      builds.push_back({label + "musl", command, {}, "musl (libc.so)"});
      continue;
    }
    const std::filesystem::path libraries = root / "usr/lib/x86_64-linux-gnu";
    const Argv loader = {libraries / "ld-linux-x86-64.so.2", "--library-path", libraries};
    builds.push_back({label + "glibc", loader + Argv{kTarget}, {}, "glibc (libc.so.6)"});
    for (const std::string name : {"jemalloc", "tcmalloc", "tcmalloc_minimal", "mimalloc"}) {
      for (const auto& file : std::filesystem::directory_iterator(libraries)) {
        const std::string library = file.path().filename();
        if (file.is_symlink() || !library.starts_with("lib" + name + ".so")) continue;
        builds.push_back({label + name,
                          loader + Argv{"--preload", file.path(), kTarget},
                          {},
                          name.substr(0, name.find('_')) + " (" + library + ")"});
      }
    }
  }
  return builds;
}

std::vector<Build> CppBuilds() {
  std::vector<Build> builds = {
      {"Glibc", {kTarget}, {}, "glibc (libc.so.6)"},
      {"GlibcStatic", {"tests/heap/target_static"}, {}, "glibc (target_static)"},
      {"JemallocPreloaded", {kTarget}, {kJemalloc}, "jemalloc (libjemalloc.so.2)"},
      {"JemallocLinkedIn", {"tests/heap/target_jemalloc"}, {}, "jemalloc (target_jemalloc)"},
      // The loader reaches a library's library only after libc.
      {"JemallocPrefixedInALibrary",
       {kTarget},
       {"LD_PRELOAD=tests/heap/libneeds_prefixed.so"},
       "glibc (libc.so.6) and jemalloc (libprefixed.so)"},
      {"TcmallocPreloaded", {kTarget}, {kTcmalloc}, "tcmalloc (libtcmalloc_minimal.so.4.5.10)"},
      {"TcmallocLinkedIn", {"tests/heap/target_tcmalloc"}, {}, "tcmalloc (target_tcmalloc)"},
      {"MimallocPreloaded",
       {kTarget},
       {"LD_PRELOAD=libmimalloc.so.2"},
       "mimalloc (libmimalloc.so.2.0)"},
      {"MimallocBesideGlibc",
       {kTarget},
       {"LD_PRELOAD=libstdc++.so.6:libc.so.6:libmimalloc.so.2"},
       "glibc (libc.so.6) and mimalloc (libmimalloc.so.2.0)"}};
  std::ranges::move(UnpackedBuilds(true), std::back_inserter(builds));
  return builds;
}

// Debian builds mimalloc as C, so its operator new aborts where it should throw.
std::vector<Build> ThrowingBuilds() {
  std::vector<Build> builds = CppBuilds();
  std::erase_if(builds, [](const Build& each) { return each.allocator.starts_with("mimalloc"); });
  return builds;
}

std::vector<Build> AllBuilds() {
  std::vector<Build> builds = CppBuilds();
  builds.push_back({"Musl", {kMuslTarget}, {}, "musl (libc.so)"});
  builds.push_back(
      {"MuslStatic", {"tests/heap/target_musl_static"}, {}, "musl (target_musl_static)"});
  std::ranges::move(UnpackedBuilds(false), std::back_inserter(builds));
  return builds;
}

void PrintTo(const Build& build, std::ostream* out) { *out << build.label; }

class AllocatorTest : public ::testing::TestWithParam<Build> {
 protected:
  double Truth(const std::string& what) const { return std::stod(target_.Await(what + " ")); }

  HeapTarget target_{GetParam().command + Argv{"churn 1 1"},
                     {.environment = GetParam().environment}};
};

class ThrowingAllocatorTest : public AllocatorTest {};

TEST_P(AllocatorTest, CountsEveryFormOnceAtIntervalOne) {
  Tracked tracked(target_.pid());
  tracked.Run(target_, "forms 50");
  EXPECT_EQ(tracked.Total().bytes, Truth("total"));
  EXPECT_EQ(tracked.Live().bytes, Truth("live"));
  const HeapStatus status = tracked.tracker->status();
  EXPECT_EQ(status.phase, Phase::kTracking);
  EXPECT_EQ(status.allocator, GetParam().allocator);
  EXPECT_EQ(status.counters.dropped, 0U);
  EXPECT_EQ(status.counters.malformed, 0U);
  // The process waits only briefly for profd to read its stacks, so a burst may outrun that.
  EXPECT_LT(status.counters.short_stacks, status.counters.samples);
}

TEST_P(AllocatorTest, SamplesEveryFormWithoutBias) {
  Tracked tracked(target_.pid(), {.interval = 4096});
  tracked.Run(target_, "forms 2000");
  EXPECT_ESTIMATES(tracked.Total(), Truth("total"));
  EXPECT_ESTIMATES(tracked.Live(), Truth("live"));
  for (uint64_t size = 64; size <= Truth("forms") * 64; size += 64) {
    const double weight = 4096.0 / size;
    EXPECT_NEAR(tracked.Total(size).objects, 4000, weight * CountTolerance(4000 / weight)) << size;
  }
}

TEST_P(AllocatorTest, SeesFreesThroughOldPointersOtherThreadsAndRealloc) {
  Tracked tracked(target_.pid());
  tracked.Run(target_, "indirect 5000");
  EXPECT_EQ(tracked.Total(5000).objects, 3);
  EXPECT_EQ(tracked.Total(500'000).objects, 1);
  EXPECT_EQ(tracked.Live(5000).objects + tracked.Live(500'000).objects, 0);
  EXPECT_EQ(tracked.Live(5001).objects, 1);
  EXPECT_EQ(tracked.Last(5001).tid, target_.pid());
}

TEST_P(ThrowingAllocatorTest, LetsBadAllocThrough) {
  for (const uint64_t interval : {uint64_t{1}, uint64_t{1} << 30}) {
    Tracked tracked(target_.pid(), {.interval = interval});
    tracked.Run(target_, "throw");
    if (interval == 1) {
      EXPECT_EQ(tracked.Live(333).objects, 6);
    }
    EXPECT_EQ(tracked.tracker->status().counters.malformed, 0U);
  }
}

TEST_P(AllocatorTest, RestoresTheCodeAndCanStartAgain) {
  const std::string original = target_.Code();
  for (int round = 1; round <= 3; ++round) {
    Tracked tracked(target_.pid());
    EXPECT_NE(target_.Code(), original);
    tracked.Run(target_, "pile 10 100");
    tracked.tracker->Stop();
    EXPECT_TRUE(target_.Code() == original);
    // What was live at the stop stays so.
    tracked.Run(target_, "pile 10 100 1");
    EXPECT_EQ(tracked.Total().objects, 10);
    EXPECT_EQ(tracked.Live().objects, 10);
    EXPECT_EQ(tracked.tracker->status().phase, Phase::kStopped);
  }
}

// Any code of the program or its libraries may allocate. The C target's begins with getppid, and in
// the others only the loader makes system calls from outside libc.
TEST_P(AllocatorTest, IsKnownAtASystemCallBeforeTheProgramRuns) {
  const Subprocess program(GetParam().command, {.environment = GetParam().environment,
                                                .prepare = [] { ptrace(PTRACE_TRACEME); }});
  const ProcDir process = *ProcDir::Open(program.pid());
  absl::StatusOr<LoadedProgram> loaded;
  user_regs_struct registers;
  while (true) {
    ASSERT_EQ(waitpid(program.pid(), nullptr, 0), program.pid());
    ASSERT_EQ(ptrace(PTRACE_GETREGS, program.pid(), nullptr, &registers), 0);
    ASSERT_NE(registers.orig_rax, uint64_t{SYS_getppid});
    loaded = InspectProgram(process, *TargetMemory::Open(process));
    if (!absl::IsUnavailable(loaded.status())) break;
    ptrace(PTRACE_SYSCALL, program.pid(), nullptr, nullptr);
  }
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  EXPECT_EQ(loaded->allocator, GetParam().allocator);
  if (loaded->loader == nullptr) return;
  EXPECT_TRUE(std::ranges::any_of(loaded->loader->segments(),
                                  [&](auto& each) { return each.range.Contains(registers.rip); }));
}

INSTANTIATE_TEST_SUITE_P(, AllocatorTest, ::testing::ValuesIn(AllBuilds()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, ThrowingAllocatorTest, ::testing::ValuesIn(ThrowingBuilds()),
                         ::testing::PrintToStringParamName());

// A block from one allocator's malloc must never reach the other's operator delete.
TEST(TotalsTest, HooksTheOperatorNewOfOneAllocatorOnlyAndSaysSo) {
  HeapTarget target({kTarget}, {.environment = {std::string(kJemalloc) + ":libmimalloc.so.2"}});
  const ProcDir process = *ProcDir::Open(target.pid());
  const LoadedProgram program = *InspectProgram(process, *TargetMemory::Open(process));
  EXPECT_EQ(
      program.allocator,
      "jemalloc (libjemalloc.so.2) and mimalloc (libmimalloc.so.2.0) without some forms of new");
  for (const EntryPoint& each : program.entry_points) {
    if (!each.stands_in_for_new && each.role != agent::Role::kNew) continue;
    EXPECT_EQ(each.module->name(), "libjemalloc.so.2") << each.name;
  }
}

// dlclose could take its code away from under the hooks.
TEST(TotalsTest, LeavesAloneAnAllocatorThatDlopenLoaded) {
  const HeapTarget target({"/usr/bin/python3", "-c",
                           "import ctypes; ctypes.CDLL('libmimalloc.so.2'); print('ready', "
                           "flush=True); input()"});
  const ProcDir process = *ProcDir::Open(target.pid());
  EXPECT_EQ(InspectProgram(process, *TargetMemory::Open(process))->allocator, "glibc (libc.so.6)");
}

TEST(TotalsTest, EstimatesBlocksOfEverySizeAcrossThreads) {
  HeapTarget target;
  constexpr uint64_t kInterval = 64 << 10;
  Tracked tracked(target.pid(), {.interval = kInterval});
  for (const auto& [size, count] :
       {std::pair(40, 400'000), {1000, 40'000}, {60'000, 800}, {3'000'000, 100}}) {
    tracked.Run(target, "threads 4 " + std::to_string(count) + " " + std::to_string(size));
    const double total = 4.0 * count * size;
    EXPECT_NEAR(tracked.Total(size).bytes, total, kStandardErrors * std::sqrt(total * kInterval))
        << size;
    EXPECT_NEAR(tracked.Live(size).bytes, total / 4,
                kStandardErrors * std::sqrt(total / 4 * kInterval))
        << size;
    EXPECT_NEAR(tracked.Total(size).objects * size, tracked.Total(size).bytes, 1) << size;
  }
}

TEST(TotalsTest, ThinsOnlyThePathThatChurns) {
  HeapTarget target;
  Tracked tracked(target.pid(), {});
  // Each of these blocks is as good as certain to be sampled.
  tracked.Run(target, "churn 20000 20000000");
  const Ledger::Sum churned = tracked.Total(20'000'000);
  EXPECT_LT(tracked.tracker->status().counters.samples, 15'000U);
  EXPECT_ESTIMATES(churned, 20'000 * 2e7);
  tracked.Run(target, "leak 50 20000001");
  EXPECT_NEAR(tracked.Live().objects, 50, 1e-6);
}

TEST(TotalsTest, IsExactAcrossThreadsAndNamesThem) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "threads 16 200 72");
  EXPECT_EQ(tracked.tracker->status().counters.dropped, 0U);
  EXPECT_EQ(tracked.Total(72).objects, 16 * 200);
  EXPECT_EQ(tracked.Live(72).objects, 16 * 50);
  EXPECT_EQ(tracked.ThreadsOf(72).size(), 16U);
  for (const pid_t tid : tracked.ThreadsOf(72)) {
    EXPECT_NE(target.out().find("thread " + std::to_string(tid) + "\n"), std::string::npos);
  }
  EXPECT_FALSE(tracked.Last(72).state.stack_cut);
}

TEST(TotalsTest, GivesTheStateAtTheAllocatorsEntry) {
  HeapTarget target;
  Tracked tracked(target.pid());
  const MonoTime before = Now();
  tracked.Run(target, "leak 1 123");
  const HeapAllocation& allocation = tracked.Last(123);
  EXPECT_GT(allocation.time, before);
  EXPECT_EQ(allocation.tid, target.pid());

  const ProcDir process = *ProcDir::Open(target.pid());
  const TargetMemory memory = *TargetMemory::Open(process);
  const LoadedProgram program = *InspectProgram(process, memory);
  const Registers& registers = allocation.state.registers;
  EXPECT_EQ(registers[kProgramCounter], program.libc->Find("malloc")->address);
  // The stack begins with the address after a call, and the caller's frame pointer points into it.
  EXPECT_EQ(memory.Read<uint8_t>(ByteReader(allocation.state.stack).Read<uint64_t>() - 5), 0xe8);
  EXPECT_LT(registers[kFramePointer] - registers[kStackPointer], allocation.state.stack.size());
}

TEST(TotalsTest, HoldsBackLaterEvents) {
  HeapTarget target;
  Tracked tracked(target.pid());
  target.Run("leak 5 10");
  const MonoTime between = Now();
  target.Run("leak 5 20");
  tracked.tracker->Drain(between, tracked);
  EXPECT_EQ(tracked.Total().bytes, 50);
  tracked.Drain();
  EXPECT_EQ(tracked.Total().bytes, 150);
}

TEST(TotalsTest, StaysUnbiasedWhenSamplesAreDropped) {
  HeapTarget target;
  Tracked tracked(target.pid());
  // Nothing drains meanwhile.
  target.Run("leak 1000000 24");
  target.Run("leak 1000000 56");
  tracked.Drain();
  EXPECT_GT(tracked.tracker->status().counters.dropped, 1'000'000U);
  EXPECT_NEAR(tracked.Live(24).objects, 1e6, 1e5);
  EXPECT_NEAR(tracked.Live(56).objects, 1e6, 1e5);
  EXPECT_ESTIMATES(tracked.Total(), 80e6);
}

TEST(TotalsTest, ShowsNoFreedBlockAsLiveWhenTheRingOverflows) {
  HeapTarget target;
  Tracked tracked(target.pid(), {.interval = 64 << 10});
  // These untouched blocks are nearly all sampled, and their frees need more than the ring.
  for (int i = 0; i < 10; ++i) tracked.Run(target, "pile 10000 130000");
  EXPECT_NEAR(tracked.Live().bytes, 13e9, 13e7);
  target.Run("churn 2000000 130000");
  target.Run("pile 0 0 1");
  target.Run("churn 1000000 100000");
  tracked.Drain();
  EXPECT_EQ(tracked.Live().objects, 0);
  const HeapCounters counters = tracked.tracker->status().counters;
  EXPECT_GT(counters.recovered_frees, 0U);
  EXPECT_GT(counters.unfollowed, 0U);
  EXPECT_NEAR(tracked.Total().bytes, 373e9, 50e9);
}

TEST(TotalsTest, SaysThatAnIdleProcessHasNotAllocated) {
  HeapTarget target;
  for (int round = 0; round < 2; ++round) {
    Tracked tracked(target.pid(), {.interval = 1 << 30});
    tracked.Run(target, "leak 0");
    EXPECT_EQ(tracked.tracker->status().phase, Phase::kWaiting);
    EXPECT_FALSE(tracked.tracker->status().allocator_called);
    tracked.Run(target, "leak 1 1");
    EXPECT_EQ(tracked.tracker->status().phase, Phase::kTracking);
    EXPECT_TRUE(tracked.tracker->status().allocator_called);
  }
}

TEST(TotalsTest, KeepsWhatWasLiveAtExit) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "leak 1 10");
  target.Send("leak 9 10");
  target.Send("exit");
  tracked.Await(Phase::kStopped);
  EXPECT_EQ(tracked.Live().bytes, 100);
}

TEST(TotalsTest, ForgetsTheOldProgramAndFollowsTheNewAtExec) {
  HeapTarget target;
  Tracked tracked(target.pid());
  tracked.Run(target, "leak 10 1234");
  const MonoTime before = Now();
  target.Tell("exec 1");
  target.Await("last program");
  tracked.tracker->Refresh();
  WaitUntil("the new program is hooked", [&] { return tracked.tracker->status().since > before; });
  target.Tell("leak 10 4321");
  WaitUntil("its blocks", [&] { return tracked.Drain(), tracked.Live(4321).objects == 10; });
  EXPECT_EQ(tracked.Total(1234).objects, 10);
  EXPECT_EQ(tracked.Live(1234).objects, 0);
}

TEST(TotalsTest, TracksAForkedChildOnItsOwn) {
  HeapTarget target;
  Tracked parent(target.pid());
  parent.Run(target, "leak 1 10");
  parent.Run(target, "hand-over");
  Tracked child(std::stoi(target.Await("child ")));
  child.Run(target, "leak 7 10");
  parent.Drain();
  EXPECT_EQ(child.Total().objects, 7);
  EXPECT_EQ(parent.Total().objects, 1);
}

}  // namespace
}  // namespace profd::testing
