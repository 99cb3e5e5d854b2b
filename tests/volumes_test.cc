// A file system can be unmounted once no target uses it, and the samples keep their names.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>

#include <filesystem>

#include "base/io/file.h"
#include "tests/support/samplers.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// All mounts are in a namespace of the test's own, which its daemon and targets share.
class VolumesTest : public EverySamplerTest {
 protected:
  void SetUp() override {
    EverySamplerTest::SetUp();
    REQUIRE_ROOT();
    ASSERT_EQ(unshare(CLONE_NEWNS), 0);
    ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    volume_ = Mount(scratch_.PathOf("volume"));
  }

  void TearDown() override {
    EverySamplerTest::TearDown();
    for (const std::string& path : mounts_) umount2(path.c_str(), MNT_DETACH);
  }

  // A new tmpfs, or `source` once more.
  std::string Mount(const std::string& path, const std::string& source = "", int flags = 0) {
    std::filesystem::create_directories(path);
    if (mount(source.c_str(), path.c_str(), "tmpfs", source.empty() ? flags : MS_BIND, "") != 0) {
      throw std::runtime_error("cannot mount " + path);
    }
    return mounts_.emplace_back(path);
  }

  // It makes no request of the daemon, which must let go by itself.
  static void Unmount(const std::string& path) {
    WaitUntil(path + " to be unmounted", [&] { return umount(path.c_str()) == 0; });
  }

  std::string Put(const std::string& name) {
    return Install("tests/programs/" + name, "volume/" + name);
  }

  // Leaves only a link to its symbols and DWARF, which go on the volume.
  void Split(const std::string& program) {
    OutputOf({"objcopy", "--only-keep-debug", program, volume_ + "/split.debug"});
    OutputOf({"objcopy", "--strip-all", "--add-gnu-debuglink", volume_ + "/split.debug", program});
  }

  // Returns once the daemon has the program's files open.
  Subprocess& StartAttached(const Argv& argv) {
    Subprocess& program = StartReady(argv);
    Ctl({"attach", PidOf(program)});
    return program;
  }

  static void RunToItsEnd(Subprocess& program) {
    program.Tell();
    program.Wait();
  }

  // For named.c.
  void ExpectNamesLinesAndInlines(const Argv& filter = {}) {
    const Folded profile = Fetch(filter);
    EXPECT_GE(profile.Complete().With("main;in_a;Burn;Spin").total(), 20) << profile;
    EXPECT_THAT(Ctl(Argv{"annotate", "in_a"} + filter), HasSubstr("named.c"));
    EXPECT_THAT(Ctl({"status"}), Not(HasSubstr(volume_ + "/named_lines stays")));
  }

  std::string volume_;

 private:
  std::vector<std::string> mounts_;
};
WITH_EVERY_SAMPLER(VolumesTest);

using VolumesPerThreadTest = VolumesTest;
WITH_EVENTS(VolumesPerThreadTest, "PerThread");

TEST_P(VolumesTest, AProgramThatHasExited) {
  StartDaemon();
  // Without a build id, nothing but its own bytes can stand in for it.
  OutputOf({"objcopy", "--remove-section=.note.gnu.build-id", Put("named_lines")});
  RunToItsEnd(StartAttached({"env", "--chdir", volume_, "./named_lines"}));
  Unmount(volume_);
  ExpectNamesLinesAndInlines();
  // Another program at the same path, and with the same inode number.
  Mount(volume_);
  Install("tests/programs/named_b", "volume/named_lines");
  RunToItsEnd(StartAttached({volume_ + "/named_lines"}));
  Unmount(volume_);
  ExpectNamesLinesAndInlines();
  EXPECT_GE(Fetch().With("main;in_b").total(), 20) << Fetch();
}

TEST_P(VolumesTest, AProgramThatWasDetachedOrHasExeced) {
  StartDaemon();
  const std::string program = Put("named_lines");
  Split(program);
  const std::string next = scratch_.Write("next", "#!/bin/sh\nread end");
  std::filesystem::permissions(next, std::filesystem::perms::all);
  Subprocess& execed = StartAttached({program, "exec", next});
  Subprocess& detached = StartAttached({program});
  Ctl({"detach", PidOf(detached)});
  RunToItsEnd(detached);
  execed.Tell();
  Unmount(volume_);
  ExpectNamesLinesAndInlines();
}

TEST_P(VolumesPerThreadTest, ADebugFileThatIsFoundAfterTheExit) {
  StartDaemon();
  const std::string program = Install("tests/programs/named_lines");
  Split(program);
  RunToItsEnd(StartAttached({program}));
  EXPECT_EQ(Fetch().With("in_a").total(), 0);
  std::filesystem::create_symlink(volume_, scratch_.PathOf(".debug"));
  ExpectNamesLinesAndInlines();
  Unmount(volume_);
  ExpectNamesLinesAndInlines();
}

TEST_P(VolumesTest, ALibraryThatWasUnloaded) {
  StartDaemon();
  Subprocess& host = StartAttached({Install("tests/programs/host"), Put("liba.so")});
  host.Tell();
  host.Await("unloaded");
  Fetch();
  Unmount(volume_);
  EXPECT_TRUE(host.running());
  EXPECT_GE(Fetch().With("main;run;in_a").total(), 20) << Fetch();
}

TEST_P(VolumesPerThreadTest, AFileThatOthersStillRunFromElsewhere) {
  StartDaemon();
  const std::string program = Put("named_lines");
  const std::string bound = Mount(scratch_.PathOf("bound"), volume_);
  const std::string other = Mount(scratch_.PathOf("other"));
  OutputOf({"cp", "--preserve=timestamps", program, other});
  std::vector<std::pair<std::string, Subprocess*>> runs;
  for (const std::string& place : {bound, volume_, other}) {
    runs.emplace_back(place, &StartAttached({place + "/named_lines"}));
  }
  for (const auto& [place, run] : runs) {
    RunToItsEnd(*run);
    Unmount(place);
  }
  for (const auto& [place, run] : runs) ExpectNamesLinesAndInlines({"--pid", PidOf(*run)});
}

TEST_P(VolumesTest, ARootWithItsDebugFileAndPerfMap) {
  StartDaemon();
  Split(Put("jit_static"));
  const std::string user = std::to_string(spawn_options_.user.value_or(0));
  const std::optional<uid_t> restored = std::exchange(spawn_options_.user, std::nullopt);
  Subprocess& program =
      StartReady({"/usr/sbin/chroot", "--userspec", user + ":" + user, volume_, "/jit_static"});
  spawn_options_.user = restored;
  const std::string map = scratch_.Write("volume/tmp/perf-" + PidOf(program) + ".map",
                                         program.Await("code at ") + " c0 generated\n");
  ASSERT_EQ(chown(map.c_str(), std::stoi(user), 0), 0);
  Ctl({"attach", PidOf(program)});
  program.Tell();
  program.Await("finished run 1");
  program.Signal(SIGKILL);
  program.Wait();
  Unmount(volume_);
  EXPECT_GE(Fetch().With("main;enter;generated").total(), 20) << Fetch();
}

TEST_P(VolumesPerThreadTest, AFileThatCannotBeCopiedKeepsItsNamesAndSaysSo) {
  const std::string program = Put("named_lines");
  Mount("/var/tmp", "", MS_RDONLY);
  StartDaemon();
  RunToItsEnd(StartAttached({program}));
  WaitUntil("the advice", [&] {
    return Ctl({"status"}).find("keeps its file system busy") != std::string::npos;
  });
  EXPECT_GE(Fetch().With("main;in_a;Burn;Spin").total(), 20) << Fetch();
  Ctl({"clear"});
  Unmount(volume_);
}

}  // namespace
}  // namespace profd::testing
