#include "cli/top/top_view.h"

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "export/short_name.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::ProfileMaker;
using testing::WorkedExample;

std::string After(TopView& view, std::string_view typed, size_t height = 24) {
  for (const Key key : ParseKeys(typed)) view.Press(key);
  return absl::StrJoin(view.Screen({.width = 80}, height), "\n");
}

TopView ViewOf(const ProfileMaker& maker) {
  TopView view(TopBy::kFunction);
  view.Update(maker.View());
  return view;
}

TEST(Keys, UnknownSequencesAreDroppedWhole) {
  EXPECT_THAT(ParseKeys("\x1b[A\x1bOB\x1b[1;5q\x1b[6~t\r\x1b"),
              ElementsAre(kUpKey, kDownKey, kPageDownKey, 't', kEnterKey, kEscapeKey));
  EXPECT_THAT(ParseKeys("\x1b[1;"), ElementsAre());
}

TEST(TopView, CountsEvents) {
  TopView view = ViewOf(ProfileMaker(v1::KIND_EVENT).Add({.stack = {"touch"}, .events = 1500}));
  EXPECT_THAT(After(view, ""), ContainsRegex("Events +Function\n▸ +100% +100% +1,500 +touch"));
}

TEST(TopView, ShowsFunctionsTagsAndThreads) {
  TopView view = ViewOf(WorkedExample());
  EXPECT_THAT(After(view, ""),
              ContainsRegex("▸ +75.0% +75.0% +3 ms +leaf\n +25.0% +25.0% +1 ms +gc"));
  EXPECT_THAT(After(view, ""), HasSubstr("75.0% complete; truncated: 1"));
  EXPECT_THAT(After(view, "s"), ContainsRegex("Function\n▸ +100% +4 ms +mid"));
  EXPECT_THAT(After(view, "t"),
              ContainsRegex("75.0% +3 ms +Managed\n +25.0% +1 ms +Runtime: alloc"));
  EXPECT_THAT(After(view, "u"), ContainsRegex("75.0% +3 ms +req\n +25.0% +1 ms +Default"));
  EXPECT_THAT(After(view, "h"), ContainsRegex("100% +4 ms +main .tid 100."));
}

TEST(TopView, WalksUpTheCallersAndBack) {
  TopView view = ViewOf(WorkedExample());
  EXPECT_THAT(After(view, "j\n"), ContainsRegex("Callers of gc\n▸ +25.0% +1 ms +mid"));
  EXPECT_THAT(After(view, "\n"), ContainsRegex("Callers of mid\n▸ +75.0% +3 ms +main"));
  EXPECT_THAT(After(view, "\n"), HasSubstr("Callers of main: none"));
  EXPECT_THAT(After(view, "\x1b\x1b\x1b"), ContainsRegex("▸[^\n]*gc"));
}

TEST(TopView, TheCursorFollowsItsFunction) {
  TopView view = ViewOf(WorkedExample());
  After(view, "j");
  view.Update(WorkedExample().Add({.stack = {"other"}, .count = 2}).View());
  EXPECT_THAT(After(view, ""), ContainsRegex("other\n▸[^\n]*gc"));
}

TEST(TopView, APauseHoldsUpdatesBack) {
  TopView view = ViewOf(WorkedExample());
  After(view, " ");
  view.Update(ProfileMaker().Add({.stack = {"later"}}).View());
  EXPECT_THAT(After(view, ""), AllOf(HasSubstr("PAUSED"), Not(HasSubstr("later"))));
  EXPECT_THAT(After(view, " "), HasSubstr("later"));
}

TEST(TopView, FitsAnyHeightAndKeepsTheCursorInSight) {
  ProfileMaker maker;
  for (int i = 0; i < 50; ++i) maker.Add({.stack = {"f" + std::to_string(i)}, .count = 50 - i});
  TopView view = ViewOf(maker);
  After(view, "\x1b[F");
  for (size_t height = 1; height < 70; ++height) {
    const std::vector<std::string> lines = view.Screen({.width = 40}, height);
    ASSERT_EQ(lines.size(), height);
    for (const std::string& line : lines) EXPECT_LE(DisplayWidth(line), 40) << line;
    if (height < 5) continue;
    EXPECT_THAT(absl::StrJoin(lines, "\n"), ContainsRegex("▸[^\n]*f49"));
  }
}

TEST(TopView, NamesCannotSteerTheTerminal) {
  const std::string name = "a\x1b[2J\n\xc2\x9b\xff";
  TopView view = ViewOf(ProfileMaker().Add(
      {.stack = {name, name}, .vm_tag = name, .user_tag = name, .thread = name}));
  for (const char* typed : {"", "\n", "t", "u", "h"}) {
    EXPECT_THAT(After(view, typed), AllOf(HasSubstr("a_[2J__\uFFFD"), Not(HasSubstr("\x1b"))));
  }
}

TEST(TopView, TakesKeysWithoutAProfileOrSamples) {
  TopView view(TopBy::kFunction);
  EXPECT_THAT(After(view, "j\nts\x1b[6~f"), HasSubstr("Waiting"));
  view.Update(ProfileMaker().View());
  EXPECT_THAT(After(view, "j\nts\x1b[6~f"), ContainsRegex("Samples +none"));
}

}  // namespace
}  // namespace profd
