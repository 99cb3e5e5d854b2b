#include "export/report/top_lines.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

std::string TopLinesOf(const testing::ProfileMaker& maker) {
  Page page({});
  WriteTopLines(maker.View(), page);
  return std::move(page).Finish();
}

TEST(TopLines, ANativeCalleeCountsForTheLineThatCallsIt) {
  testing::ProfileMaker maker;
  maker.Define("first", {.function = "work", .file = "/srv/a.py", .line = 3})
      .Define("second", {.function = "work", .file = "/srv/a.py", .line = 4})
      .Define("memcpy", {.function = "memcpy", .kind = v1::Code::NATIVE, .file = "m.c", .line = 9})
      .Add({.stack = {"first"}, .count = 2})
      .Add({.stack = {"second"}})
      .Add({.stack = {"memcpy", "second"}, .count = 6})
      .Add({.stack = {"lineless", "first"}});
  EXPECT_THAT(TopLinesOf(maker), ::testing::ContainsRegex(
                                     "70.0% +7 ms +work +a.py:4\n +20.0% +2 ms +work +a.py:3\n$"));
}

TEST(TopLines, NativeLinesAloneGiveNoSection) {
  testing::ProfileMaker maker;
  maker.Define("main", {.function = "main", .kind = v1::Code::NATIVE, .file = "m.c", .line = 9})
      .Add({.stack = {"main"}});
  EXPECT_EQ(TopLinesOf(maker), "");
}

}  // namespace
}  // namespace profd
