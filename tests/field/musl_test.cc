// musl has no unwind tables, and its functions in assembly have no size.

#include "tests/field/field_test.h"

namespace profd::testing {
namespace {

using MuslTest = FieldTest;
WITH_BOTH_EVENTS(MuslTest);

using MuslPerCpuTest = MuslTest;
WITH_EVENTS(MuslPerCpuTest, "PerCpu");

TEST_P(MuslPerCpuTest, StacksAreNamedAndWhole) {
  for (const char* name : {"musl", "musl_static"}) {
    const std::string program = Program(name);
    for (const auto& [scene, chain] : std::vector<std::pair<std::string, std::string>>{
             {"main_thread", "_start;*;main;main_thread;copy;memcpy"},
             {"other_thread", "*;*;worker;copy;memcpy"},
             {"in_handler", "_start;*;main;in_handler;raise;*;*;handler;copy;memcpy"},
             {"at_exit", "_start;*;exit;*;copy;memcpy"}}) {
      SCOPED_TRACE(::testing::Message() << name << " " << scene);
      ExpectWhole(ProfileToEnd({program, scene}).With("copy"), chain);
    }
  }
}

TEST_P(MuslTest, ItsStrippedFunctionsAreNamedAfterItsFile) {
  const Folded profile = ProfileToEnd({Program("musl"), "in_library"});
  EXPECT_GE(profile.Complete().PercentWith("_start;*;main;in_library"), 90) << profile;
  EXPECT_GT(profile.With("vfprintf;libc.so+0x*").total(), 0) << profile;
  EXPECT_EQ(profile.With("[Collected]*").total(), 0) << profile;
}

}  // namespace
}  // namespace profd::testing
