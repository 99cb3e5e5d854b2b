// Saved profiles, the profile directory, and clients and disks that fail.

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/io/file.h"
#include "tests/service/service_test_base.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

class SavingTest : public ServiceTest {
 protected:
  std::vector<std::string> Saved() const {
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(directory_)) {
      if (entry.path().extension() == ".profd") paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    return paths;
  }

  Folded Show(const std::string& path) { return Folded(Ctl({"show", path, "--format=folded"})); }

  static void Stop(Subprocess& daemon) {
    daemon.Signal(SIGTERM);
    EXPECT_EQ(daemon.Wait().status, 0);
  }

  const std::string directory_ = scratch_.PathOf("profiles");
};

TEST_F(SavingTest, ASavedProfileShowsAsTheDaemonDidWithTheProgramGone) {
  Subprocess& program = StartProgram("named_a");
  Subprocess& daemon = AttachTo(program);
  Finish(program);
  Ctl({"fetch", "-o", "a.profd"});
  const Argv by_code = {"--format=folded", "--tags=none", "--by=code"};
  const std::string folded = Ctl(Argv{"fetch"} + by_code);
  const std::string tree = Ctl({"fetch", "--tree=exclusive"});
  const std::string callers = Ctl({"callers", "main"});
  Stop(daemon);
  std::filesystem::remove(scratch_.PathOf("named_a"));
  EXPECT_EQ(Ctl(Argv{"show", "a.profd"} + by_code), folded);
  EXPECT_EQ(Ctl({"show", "a.profd", "--tree=exclusive"}), tree);
  EXPECT_EQ(Ctl({"callers", "main", "--file=a.profd"}), callers);
  EXPECT_LT(Folded(Ctl({"show", "a.profd", "--last=50ms", "--format=folded"})).total(),
            50 + CountTolerance(50));
}

// These files are never to be changed.
TEST_F(SavingTest, FilesOfEveryFormatVersionOpenWhole) {
  for (const char* name : {"v1_cpu", "v1_heap"}) {
    const std::string stem = std::string("tests/service/testdata/") + name;
    EXPECT_EQ(Ctl({"show", Install(stem + ".profd"), "--format=folded"}),
              *ReadFile(stem + ".folded"));
  }
}

TEST_F(SavingTest, ABadFileGetsAClearError) {
  const std::string whole = ReadFile("tests/service/testdata/v1_cpu.profd").value();
  EXPECT_THAT(ErrorOf(Profctl({"show", scratch_.Write("cut", whole.substr(0, 200))})),
              HasSubstr("truncated"));
  EXPECT_THAT(ErrorOf(Profctl({"show", "missing.profd"})), HasSubstr("missing.profd"));
}

TEST_F(SavingTest, GoToolPprofReadsAFile) {
  // Five standard errors of the share below are then 4 points.
  RunAttached("split", {"1000"}, kDenseSampling);
  Ctl({"fetch", "-o", "a.pb.gz"});
  const Argv pprof = {"go", "tool", "pprof"};
  spawn_options_.environment.push_back("HOME=" + scratch_.path());
  const std::string top = OutputOf(pprof + Argv{"-top", "a.pb.gz"}, spawn_options_);
  EXPECT_THAT(top, HasSubstr("File: split\nBuild ID: "));
  EXPECT_THAT(top, HasSubstr("Type: cpu"));
  EXPECT_THAT(top, ::testing::ContainsRegex("ms (5[5-9]|6[0-4])[.0-9]*% [^\n]* sixty\n"));
  EXPECT_THAT(OutputOf(pprof + Argv{"-tags", "a.pb.gz"}, spawn_options_), HasSubstr("): Native"));

  const std::string with_lines =
      Ctl({"show", Install("tests/service/testdata/v1_cpu.profd"), "--format=pprof"});
  const std::string lines = OutputOf(
      pprof + Argv{"-top", "-lines", scratch_.Write("b.pprof", with_lines)}, spawn_options_);
  EXPECT_THAT(lines, ::testing::ContainsRegex("Spin [^ ]*common.h:[0-9]+ \\(inline\\)"));
}

TEST_F(SavingTest, TheDirectoryGetsEachSampleOnceAndAFileForATargetThatEnds) {
  Subprocess& program = StartProgram("split", {"2200"});
  Subprocess& daemon = AttachTo(program, {"--profile-dir", directory_, "--profile-every=1s"});
  Finish(program);
  const uint64_t samples = Fetch().total();
  Stop(daemon);
  uint64_t in_intervals = 0;
  uint64_t at_the_end = 0;
  for (const std::string& path : Saved()) {
    (path.ends_with("-cpu-split-" + PidOf(program) + ".profd") ? at_the_end : in_intervals) +=
        Show(path).total();
  }
  EXPECT_GE(Saved().size(), 3);
  EXPECT_EQ(in_intervals, samples);
  EXPECT_EQ(at_the_end, samples);
}

TEST_F(SavingTest, WaitsThatAreWatchedAreSavedToo) {
  const Subprocess& idle = StartProgram("named_a");
  Subprocess& daemon =
      AttachTo(idle, {"--off-cpu", "--profile-dir", directory_, "--profile-every=1s"});
  WaitUntil("a file", [&] { return !Saved().empty(); });
  Ctl({"set", "--off-cpu=off"});
  const uint64_t micros = Fetch({"--kind=wall", "--last=1h"}).total();
  Stop(daemon);
  uint64_t saved = 0;
  for (const std::string& path : Saved()) {
    if (path.ends_with("-wall.profd")) saved += Show(path).total();
  }
  EXPECT_GT(micros, 0);
  // Each file rounds to whole microseconds.
  EXPECT_NEAR(saved, micros, 2 * Saved().size());
}

TEST_F(SavingTest, OnlyItsOwnOldestFilesAreDeleted) {
  const std::string kilobytes(40 * 1024, 'x');
  const std::string oldest = scratch_.Write("profiles/20010101T000000.000Z-cpu.profd", kilobytes);
  const std::string newer = scratch_.Write("profiles/20020101T000000.000Z-cpu.profd", kilobytes);
  const std::string foreign = scratch_.Write("profiles/1-incident.profd", kilobytes + kilobytes);
  Subprocess& program = StartProgram("named_a");
  Subprocess& daemon = AttachTo(program, {"--profile-dir", directory_, "--profile-dir-size=64K"});
  Finish(program);
  Stop(daemon);
  EXPECT_FALSE(std::filesystem::exists(oldest));
  EXPECT_TRUE(std::filesystem::exists(newer));
  EXPECT_TRUE(std::filesystem::exists(foreign));
}

TEST_F(SavingTest, AFullDiskCostsNoSampleAndNoEarlierFile) {
  REQUIRE_ROOT();
  Subprocess& program = StartProgram("split", {"100000"});
  const std::string script = R"(mkdir "$0" && mount -t tmpfs -o size=256k none "$0" && cd "$0" &&
      echo earlier > 20010101T000000.000Z-cpu.profd; cat /dev/zero > filler; exec "$@")";
  Subprocess& daemon =
      Spawn(Argv{"unshare", "--mount", "sh", "-c", script, directory_} +
            Profd({"--pid", PidOf(program), "--profile-dir", directory_, "--profile-every=1s"}));
  daemon.Await("profd: ready");
  program.Tell();
  daemon.Await("Samples wait in the buffer");
  const auto is_failing = [&] {
    return Ctl({"status"}).find("not being saved") != std::string::npos;
  };
  WaitUntil("the advice", is_failing);
  Ctl({"detach", PidOf(program)});
  const std::string inside = "/proc/" + PidOf(daemon) + "/root" + directory_;
  EXPECT_EQ(*ReadFile(inside + "/20010101T000000.000Z-cpu.profd"), "earlier\n");
  std::filesystem::remove(inside + "/filler");
  WaitUntil("a file", [&] { return !is_failing(); });
  const std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(inside), {});
  ASSERT_EQ(paths.size(), 2);
  EXPECT_EQ(Show(std::ranges::max(paths)).total(), Fetch().total());
}

TEST_F(SavingTest, AStoppedOrKilledClientCostsNoSample) {
  Subprocess& program = StartProgram("split", {"700"});
  AttachTo(program);
  const Subprocess& stopped = Spawn(Profctl({"fetch", "--duration=300ms"}));
  const Subprocess& killed = Spawn(Profctl({"fetch", "--duration=1h"}));
  program.Tell();
  AwaitSamples(100);
  stopped.Signal(SIGSTOP);
  killed.Signal(SIGKILL);
  program.Wait();
  EXPECT_EQ(Status().losses().ring_full(), 0);
  EXPECT_GT(Fetch().total(), 700 - CountTolerance(700));
}

}  // namespace
}  // namespace profd::testing
