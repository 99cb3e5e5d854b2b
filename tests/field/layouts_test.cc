// A program has the same stacks however it was linked, stripped or loaded.

#include <csignal>
#include <filesystem>

#include "tests/field/field_test.h"

namespace profd::testing {
namespace {

using LayoutsTest = FieldTest;
WITH_BOTH_EVENTS(LayoutsTest);

using LayoutsPerThreadTest = LayoutsTest;
WITH_EVENTS(LayoutsPerThreadTest, "PerThread");

constexpr const char* kHot = "main;run;hot_spot";
constexpr const char* kLinked = "layouts/lld_with_debug_info";

TEST_P(LayoutsPerThreadTest, EveryLayoutGivesTheSameStacks) {
  for (const auto& file : std::filesystem::directory_iterator("tests/field/layouts")) {
    SCOPED_TRACE(file.path());
    ExpectWhole(ProfileToEnd({Install(file.path())}), kToMain + ";run;hot_spot");
  }
}

TEST_P(LayoutsPerThreadTest, WithoutSectionHeadersTheExportsRemain) {
  const std::string program = Program(kLinked);
  OutputOf({"llvm-objcopy-22", "--strip-sections", program});
  ExpectWhole(ProfileToEnd({program}), kHot);
}

// In this linker's text, offsets and addresses differ, and a debug file has other offsets again.
TEST_P(LayoutsPerThreadTest, ADebugFileTakesItsBiasFromTheMappedFile) {
  const std::string program = Program(kLinked);
  OutputOf({"objcopy", "--only-keep-debug", program, program + ".debug"});
  OutputOf({"objcopy", "--strip-all", "--add-gnu-debuglink=" + program + ".debug", program});
  // Only the debug file knows of the inlined function.
  ExpectWhole(ProfileToEnd({program}), std::string(kHot) + ";Burn");
}

TEST_P(LayoutsTest, AProgramMayBeDeletedOrInMemoryOrRunByTheLoader) {
  const std::string program = Program(kLinked);
  ExpectWhole(ProfileToEnd({"/lib64/ld-linux-x86-64.so.2", program}), kHot);
  ExpectWhole(ProfileToEnd({Program("loading"), "exec_from_memory", "early", program}), kHot);
  const char* script = R"(exec 3< "$0" && rm "$0" && exec /proc/self/fd/3)";
  ExpectWhole(ProfileToEnd({"sh", "-c", script, program}), kHot);
}

TEST_P(LayoutsTest, APathMayHoldAnyByte) {
  for (const char* name : {"a b (deleted)", "two\nlines", "back\\012slash\xff"}) {
    SCOPED_TRACE(name);
    const std::string library = Install("tests/field/libhot.so", name);
    ExpectWhole(ProfileWhileAlive({Program("loading"), "unprotected_text", "early", library}),
                kHot);
  }
}

TEST_P(LayoutsTest, ALibraryMayBeLoadedTwiceOrPatched) {
  for (const char* when : {"early", "late"}) {
    SCOPED_TRACE(when);
    const auto play = [&](const char* scene) {
      return ProfileWhileAlive({Program("loading"), scene, when, Program("libhot.so")});
    };
    const Folded twice = play("library_twice");
    ExpectWhole(twice, kHot);
    EXPECT_GE(twice.PercentWith(kHot), 90) << twice;
    ExpectWhole(play("unprotected_text"), kHot);
  }
}

// Per-thread events lose the samples along with the records.
using LostRecordsTest = FieldTest;
WITH_EVENTS(LostRecordsTest, "PerCpu");

TEST_P(LostRecordsTest, ALibraryThatWasReplacedMeanwhileLendsNoName) {
  Subprocess& program = StartReady({Program("swaps"), Program("libcold.so"), Program("libhot.so")});
  Ctl({"attach", PidOf(program)});
  daemon_->Signal(SIGSTOP);
  program.Tell();
  program.Await("finished 1");
  daemon_->Signal(SIGCONT);
  const Folded profile = Stacks();
  EXPECT_GT(FetchMessage().header().losses().process_records(), 0);
  EXPECT_EQ(profile.With("not_spot").total(), 0) << profile;
  EXPECT_GE(profile.With("[Truncated];[Reused]*").total(), kEnough) << profile;

  int turn = 1;
  WaitUntil("profd to have read the mappings again", [&] {
    Ctl({"clear"});
    program.Tell();
    program.Await("finished " + std::to_string(++turn));
    return Stacks().With("[Reused]*").total() == 0;
  });
  ExpectWhole(Stacks(), kHot);
}

TEST_P(LayoutsTest, ALibraryInMemoryIsNamedOrUnknown) {
  for (const char* when : {"early", "late"}) {
    SCOPED_TRACE(when);
    const Folded profile =
        ProfileWhileAlive({Program("loading"), "library_from_memory", when, Program("libhot.so")});
    // Only root can open it.
    if (per_cpu()) ExpectWhole(profile, kHot);
    EXPECT_GE(profile.PercentWith(per_cpu() ? kHot : "[Collected]*"), 90) << profile;
    EXPECT_EQ(profile.Complete().Without(kToMain).total(), 0) << profile;
  }
}

TEST_P(LayoutsTest, TextMovedIntoAnonymousMemoryKeepsItsNameOrIsUnknown) {
  const auto play = [&](const char* when) {
    return ProfileWhileAlive({Program("loading"), "moved_text", when, Program("libhot.so")});
  };
  const Folded after_attach = play("late");
  const Folded before_attach = play("early");
  for (const Folded& profile : {after_attach, before_attach}) {
    EXPECT_GE(profile.total(), kEnough);
    EXPECT_GE(profile.PercentWith(kHot) + profile.PercentWith("[Collected]*"), 90) << profile;
    EXPECT_EQ(profile.Complete().Without(kToMain).total(), 0) << profile;
  }
}

}  // namespace
}  // namespace profd::testing
