// A command whose heap is tracked, and its descendants, run as they would alone.

#include <sys/stat.h>

#include "base/io/file.h"
#include "tests/harm/harm_fixture.h"

namespace profd::testing {
namespace {

class CommandTest : public HarmFixture {
 protected:
  // A failure prints the environment, so it holds nothing of the developer's.
  CommandTest() {
    spawn_options_.prepare = [] {
      clearenv();
      setenv("PATH", "/usr/bin:/bin", 1);
    };
  }

  Argv Tracked(const Argv& command) {
    return Profd(Argv{"--native-alloc", "--alloc-interval=1", "-o", profile_, "--"} + command);
  }

  // Returns what the command prints. profd fails in the end if it could track nothing.
  std::string ExpectAsAlone(const Argv& command, bool is_refused = false) {
    const Outcome alone = RunToEnd(command, spawn_options_);
    EXPECT_EQ(alone.status, 0) << alone.err;
    const Outcome tracked = RunToEnd(Tracked(command), spawn_options_);
    EXPECT_EQ(tracked.status, is_refused ? 1 : 0) << tracked.err;
    EXPECT_TRUE(!is_refused || tracked.err.find("cannot track the heap") != std::string::npos);
    EXPECT_EQ(tracked.out, alone.out);
    return alone.out;
  }

  std::string ExpectScriptAsAlone(const std::string& script) {
    std::string output = ExpectAsAlone({"sh", "-c", "exec 2>&1; " + script});
    EXPECT_GT(Folded(ReadFile(profile_).value_or("")).total(), 0U) << "the shell was not tracked";
    return output;
  }

  const std::string profile_ = scratch_.PathOf("heap.folded");
};

TEST_F(CommandTest, TheEnvironmentIsUnchanged) {
  const std::string show = R"(env; tr "\0" "\n" < /proc/$$/environ; )";
  const std::string script = show + "sh -c '" + show + "true'; true";
  EXPECT_NE(ExpectScriptAsAlone(script).find("DEBUGINFOD_URLS="), std::string::npos);
  spawn_options_.environment.emplace_back(kJemalloc);
  EXPECT_NE(ExpectScriptAsAlone(script).find(kJemalloc), std::string::npos);
  ExpectAsAlone({"sh", "-c", "exec env"});
}

TEST_F(CommandTest, AChildInheritsNoTracerDescriptorLibraryOrSignalMask) {
  ExpectScriptAsAlone(
      "grep -E '^(TracerPid|SigBlk|SigIgn|NoNewPrivs|Seccomp):' /proc/self/status; "
      "ls /proc/self/fd; grep -c -e profd-heap -e profd-gate /proc/self/maps; true");
}

TEST_F(CommandTest, ASanitizedProgramRuns) {
  const std::string program = Install("tests/harm/programs/awkward_asan");
  ExpectScriptAsAlone(program + " pile user exit && echo passed");
  ExpectAsAlone({program, "pile", "user", "exit"}, /*is_refused=*/true);
  ExpectAsAlone({"sh", "-c", program + " pile user exit"});
}

TEST_F(CommandTest, AChildWithAPrivateTmpRuns) {
  REQUIRE_ROOT();
  EXPECT_EQ(ExpectScriptAsAlone("unshare --mount sh -c 'mount -t tmpfs none /tmp && env true' && "
                                "echo passed"),
            "passed\n");
}

TEST_F(CommandTest, ASetuidProgramKeepsItsPrivilege) {
  REQUIRE_ROOT();
  DropPrivilege();
  if (IsSkipped()) return;
  for (const char* build : {kAwkward, "tests/harm/programs/awkward_static"}) {
    const std::string program = Install(build);
    chmod(program.c_str(), 04755);
    const Argv command = {program, "user", "exit"};
    SKIP_UNLESS(OutputOf(command, spawn_options_) == "effective user 0\n",
                "the scratch directory is mounted nosuid");
    ExpectAsAlone(command, /*is_refused=*/true);
    // It may end before profd has found that it cannot be tracked.
    const Argv wrapped = {"sh", "-c", "exec " + program + " user exit"};
    EXPECT_EQ(RunToEnd(Tracked(wrapped), spawn_options_).out, "effective user 0\n");
    ExpectScriptAsAlone(program + " user exit; true");
  }
}

}  // namespace
}  // namespace profd::testing
