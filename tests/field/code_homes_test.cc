// Generated code has its name and its callers, wherever it lives.

#include "tests/field/field_test.h"

namespace profd::testing {
namespace {

class CodeHomesTest : public FieldTest {
 protected:
  void ExpectNamedAndWhole(const Argv& scenes, const Argv& times = {"early", "late"}) {
    const std::string program = Program("code_homes");
    Program("libhot.so");
    for (const std::string& scene : scenes) {
      for (const std::string& when : times) {
        SCOPED_TRACE(::testing::Message() << scene << " " << when);
        ExpectWhole(ProfileWhileAlive({program, scene, when}), kToMain + ";enter;<generated>");
      }
    }
  }

  void ExpectNamedAndWholeOrTruncated(const std::string& scene, const std::string& when) {
    SCOPED_TRACE(scene + " " + when);
    const Folded named =
        ProfileWhileAlive({Program("code_homes"), scene, when}).With("<generated>");
    EXPECT_GE(named.total(), kEnough);
    EXPECT_EQ(
        named.Without("[Truncated];<generated>").Without(kToMain + ";enter;<generated>").total(), 0)
        << named;
  }
};
WITH_BOTH_EVENTS(CodeHomesTest);

using CodeHomesPerThreadTest = CodeHomesTest;
WITH_EVENTS(CodeHomesPerThreadTest, "PerThread");

TEST_P(CodeHomesTest, InSharedMemory) {
  ExpectNamedAndWhole({"memfd_mapped_twice", "system_v_memory", "shared_anonymous", "dev_zero"});
}

TEST_P(CodeHomesTest, InAFile) {
  ExpectNamedAndWhole({"plain_file"});
  // Only root can open that file, and see that it is no library.
  if (per_cpu()) return ExpectNamedAndWhole({"deleted_file"});
  ExpectNamedAndWholeOrTruncated("deleted_file", "late");
}

TEST_P(CodeHomesPerThreadTest, InData) { ExpectNamedAndWhole({"heap", "stack", "program_data"}); }

TEST_P(CodeHomesTest, AfterAMove) {
  ExpectNamedAndWhole({"moved", "moved_over_a_library"}, {"early"});
  // The kernel reports no move, so profd may not know that the new place is executable.
  ExpectNamedAndWholeOrTruncated("moved", "late");
  ExpectNamedAndWholeOrTruncated("moved_over_a_library", "late");
}

TEST_P(CodeHomesTest, MovedOverALibraryItNeverHasThatLibrarysNames) {
  Program("libhot.so");
  const Folded profile =
      ProfileWhileAlive({Program("code_homes"), "moved_over_a_library", "nameless"});
  const uint64_t marked = profile.With("[Truncated];[Reused]*").total() +
                          profile.With(kToMain + ";enter;[Collected]*").total();
  EXPECT_GE(marked, kEnough) << profile;
  EXPECT_GE(marked, 0.9 * profile.total()) << profile;
}

TEST_P(CodeHomesPerThreadTest, PprofLeavesItsNameAlone) {
  ExpectNamedAndWhole({"heap"}, {"early"});
  Ctl({"fetch", "-o", "out.pprof"});
  EXPECT_THAT(OutputOf({"go", "tool", "pprof", "-top", scratch_.PathOf("out.pprof")},
                       {.environment = {"HOME=" + scratch_.path()}}),
              ::testing::HasSubstr("%  <generated>\n"));
}

}  // namespace
}  // namespace profd::testing
