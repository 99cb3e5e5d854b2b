// Frames get the names of the file that was mapped, however it was linked, loaded or replaced.

#include <gmock/gmock.h>

#include <csignal>
#include <sstream>

#include "tests/support/harness.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

class FilesTest : public BothEventsTest {
 protected:
  // It stays alive after it has unloaded them.
  Subprocess& RunHost(const Argv& libraries) {
    Argv installed;
    for (const std::string& library : libraries) {
      installed.push_back(Install("tests/programs/" + library));
    }
    Subprocess& host = StartProgram("host", installed);
    AttachTo(host, kDenseSampling);
    host.Tell();
    host.Await("unloaded");
    return host;
  }
};
WITH_BOTH_EVENTS(FilesTest);

using FilesPerThreadTest = FilesTest;
WITH_EVENTS(FilesPerThreadTest, "PerThread");

TEST_P(FilesPerThreadTest, EveryLinkerGivesTheSameStacks) {
  StartDaemon();
  Argv names = {"named_static"};
  for (const std::string linker : {"bfd", "gold", "lld", "mold"}) {
    names = names + Argv{"named_" + linker + "_pie", "named_" + linker + "_no-pie"};
  }
  for (const std::string& name : names) {
    Subprocess& program = StartProgram(name);
    const std::string pid = PidOf(program);
    Ctl({"attach", pid});
    program.Tell();
    program.Wait();
    const Folded profile = Fetch({"--pid", pid});
    EXPECT_GE(profile.PercentWith("_start;__libc_start_main*;*;main;in_a"), 95) << name << profile;
  }
}

TEST_P(FilesTest, AReplacedProgramKeepsItsOwnNames) {
  Subprocess& program = StartProgram("named_a");
  Install("tests/programs/named_b", "named_a");
  AttachTo(program);
  program.Tell();
  program.Wait();
  const Folded profile = Fetch();
  EXPECT_GE(profile.PercentWith("main;in_a"), 95) << profile;
  EXPECT_EQ(profile.With("in_b").total(), 0);
}

TEST_P(FilesTest, AReplacedLibraryNeverGetsTheNewFilesNames) {
  Install("tests/programs/liba.so");
  Subprocess& program = StartProgram("calls_bfd");
  Install("tests/programs/libstripped.so", "liba.so");
  AttachTo(program);
  program.Tell();
  program.Wait();
  const Folded profile = Fetch();
  if (per_cpu()) {
    EXPECT_GT(profile.With("main;call_often;empty").total(), 0) << profile;
  } else {
    EXPECT_GT(profile.With("[Truncated];[liba.so]").total(), 0) << profile;
    EXPECT_EQ(profile.With("empty").total(), 0) << profile;
    EXPECT_THAT(Ctl({"status"}), ::testing::HasSubstr("replaced"));
  }
}

TEST_P(FilesTest, LibrariesAtOneAddressShareItByTime) {
  std::istringstream output(RunHost({"liba.so", "libb.so"}).out());
  std::string ready, first_address, second_address;
  output >> ready >> first_address >> second_address;
  ASSERT_EQ(first_address, second_address);

  const Folded profile = Fetch();
  EXPECT_TRUE(HasShare(profile, "main;run;in_a", 50));
  EXPECT_TRUE(HasShare(profile, "main;run;in_b", 50));

  // One was overwritten, and the other only unloaded.
  const v1::Profile message = FetchMessage();
  const auto table_of = [&](const std::string& name) {
    const auto& codes = message.codes();
    const uint32_t index =
        std::find_if(codes.begin(), codes.end(), [&](auto& it) { return it.name() == name; }) -
        codes.begin();
    const uint32_t live = message.header().live_code_count();
    if (index < live) return "live";
    if (index < live + message.header().dead_code_count()) return "dead";
    return static_cast<int>(index) < codes.size() ? "tag" : "none";
  };
  EXPECT_STREQ(table_of("main"), "live");
  EXPECT_STREQ(table_of("in_a"), "dead");
  EXPECT_STREQ(table_of("in_b"), "dead");
  EXPECT_STREQ(table_of("Native"), "tag");
}

TEST_P(FilesPerThreadTest, AStrippedFunctionIsNotNamedAfterItsNeighbour) {
  const std::string symbols = OutputOf({"nm", "tests/programs/libunstripped.so"});
  std::ostringstream name;
  name << "libstripped.so+0x" << std::hex
       << std::stoull(symbols.substr(symbols.find(" t hidden") - 16), nullptr, 16);
  RunHost({"libstripped.so"});
  const Folded profile = Fetch();
  EXPECT_GE(profile.PercentWith("main;run;" + name.str()), 95) << name.str() << profile;
  EXPECT_EQ(profile.With("empty").total(), 0);
}

TEST_P(FilesTest, AProgramThatCameAndWentUnseenIsNamedOrUnknown) {
  const std::string program = Install("tests/programs/named_a");
  Subprocess& shell = StartReady({"sh", "-c", "echo ready; read go; " + program + " now"});
  // With a short copy, the ring holds all its samples.
  const Subprocess& daemon = AttachTo(shell, {"--stack-copy=2K"});
  daemon.Signal(SIGSTOP);
  shell.Tell();
  shell.Wait();
  // The new file is likely to get the old one's inode number too.
  Install("tests/programs/named_b", "named_a");
  daemon.Signal(SIGCONT);
  const Folded profile = Fetch();
  EXPECT_GE(profile.With("[named_a]").total(), 200 - CountTolerance(200)) << profile;
  EXPECT_EQ(profile.With("in_b").total(), 0) << profile;
}

using MountNamespaceTest = ProfdTest;

TEST_F(MountNamespaceTest, TheFileInsideGivesTheNames) {
  REQUIRE_ROOT();
  const std::string path = Install("tests/programs/named_b", "program");
  const std::string inside = Install("tests/programs/named_a");
  Subprocess& program = Spawn(
      {"unshare", "--mount", "sh", "-c", R"(mount --bind "$0" "$1" && exec "$1")", inside, path});
  program.Await("ready");
  AttachTo(program);
  program.Tell();
  program.Wait();
  EXPECT_GE(Fetch().PercentWith("main;in_a"), 95) << Fetch();
}

}  // namespace
}  // namespace profd::testing
