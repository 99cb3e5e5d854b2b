#include "collector/threads/trace_refusal.h"

#include <gmock/gmock.h>

namespace profd {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Why(const TraceRights& rights) {
  return std::string(ExplainTraceRefusal(rights).message());
}

TEST(TraceRefusalTest, EachYamaScopeGetsAFixThatWorksThere) {
  EXPECT_THAT(Why({.owner = 7, .user = 7, .yama_scope = 1}),
              AllOf(HasSubstr("ptrace_scope is 1"), HasSubstr("sudo"), HasSubstr("profd -- ")));
  EXPECT_THAT(
      Why({.owner = 7, .user = 7, .yama_scope = 2}),
      AllOf(HasSubstr("ptrace_scope is 2"), HasSubstr("sudo"), Not(HasSubstr("profd -- "))));
  EXPECT_THAT(Why({.owner = 7, .user = 0, .yama_scope = 3}),
              AllOf(HasSubstr("reboot"), Not(HasSubstr("CAP_SYS_PTRACE"))));
}

TEST(TraceRefusalTest, YamaIsNotBlamedForWhatItsAbsenceWouldNotCure) {
  EXPECT_THAT(Why({.owner = 8, .user = 7, .yama_scope = 1}), HasSubstr("runs as user 8"));
  EXPECT_THAT(Why({.owner = 7, .user = 7, .dumpable = false, .yama_scope = 1}),
              HasSubstr("not dumpable"));
}

TEST(TraceRefusalTest, RootIsNotToldToUseSudo) {
  EXPECT_THAT(Why({.owner = 8, .user = 0}),
              AllOf(HasSubstr("CAP_SYS_PTRACE"), Not(HasSubstr("sudo"))));
}

}  // namespace
}  // namespace profd
