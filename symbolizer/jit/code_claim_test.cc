// One process's names, from several sources at once. Times are in milliseconds.

#include <gtest/gtest.h>

#include "symbolizer/jit/code_timeline.h"

namespace profd {
namespace {

using Source = CodeTimeline::Source;

constexpr AddressRange kCode = {100, 200};
constexpr Moment kBeforeAttach;

MonoTime Time(int millis) { return MonoTime(std::chrono::milliseconds(millis)); }
Moment Between(int earliest, int latest) { return {Time(earliest), Time(latest)}; }
Moment At(int time) { return Between(time, time); }

// The owners of an address over the first second. Like a fetch, it asks again only once an answer
// has run out.
std::string History(const CodeTimeline& timeline, VirtualAddress address = kCode.start) {
  std::string history, last;
  for (MonoTime time; time < Time(1000);) {
    const Ownership owner = timeline.OwnerAt(address, time);
    std::string name = owner.kind == Ownership::Kind::kNone ? "none" : "reused";
    if (owner.kind == Ownership::Kind::kOwned) name = owner.code->name;
    if (last.empty()) history = name;
    if (!last.empty() && name != last)
      history += " " + std::to_string(ToNanos(time) / 1'000'000) + " " + name;
    last = name;
    time = owner.valid_until;
  }
  return history;
}

class SourcesTest : public ::testing::Test {
 protected:
  const std::shared_ptr<CodeTimeline> whole_ = std::make_shared<CodeTimeline>();
  const std::shared_ptr<CodeTimeline> map_ = CodeTimeline::AddSource(whole_, Source::kPerfMap);
  const std::shared_ptr<CodeTimeline> dump_ = CodeTimeline::AddSource(whole_, Source::kJitDump);
};

TEST_F(SourcesTest, EachNamesItsOwnCode) {
  map_->Load({kCode, "map"}, Between(10, 20));
  dump_->Load({{300, 400}, "dump"}, At(30));
  whole_->Load({{500, 600}, "sdk"}, At(40));
  EXPECT_EQ(History(*whole_), "map");
  EXPECT_EQ(History(*whole_, 300), "none 30 dump");
  EXPECT_EQ(History(*whole_, 500), "none 40 sdk");
  EXPECT_EQ(whole_->size(), 3);
  EXPECT_EQ(whole_->FindLive("map"), kCode);
}

TEST_F(SourcesTest, AMapThatRepeatsTheDumpCostsNoPrecision) {
  dump_->Load({kCode, "m:a/0"}, kBeforeAttach);
  map_->Load({kCode, "$m:a/0"}, kBeforeAttach);
  dump_->Load({kCode, "m:b/0"}, At(500));
  map_->Load({kCode, "$m:b/0"}, Between(480, 520));
  EXPECT_EQ(History(*whole_), "m:a/0 500 m:b/0");
}

TEST_F(SourcesTest, AJvmsTwoSpellingsAreOneMethod) {
  dump_->Load({kCode, "LA;f(I)I"}, kBeforeAttach);
  map_->Load({kCode, "int A.f(int)"}, Between(100, 900));
  EXPECT_EQ(History(*whole_), "LA;f(I)I");
}

TEST_F(SourcesTest, AMapGoesOnWhereTheDumpWasAbandoned) {
  dump_->Load({kCode, "a"}, At(0));
  map_->Load({kCode, "a"}, Between(0, 10));
  map_->Load({kCode, "b"}, Between(480, 520));
  EXPECT_EQ(History(*whole_), "a 480 reused 520 b");
}

TEST_F(SourcesTest, ItMayHaveDoneSoBeforeTheAttach) {
  dump_->Load({kCode, "a"}, kBeforeAttach);
  map_->Load({kCode, "a"}, kBeforeAttach);
  map_->Load({kCode, "b"}, kBeforeAttach);
  EXPECT_EQ(History(*whole_), "b");
}

TEST_F(SourcesTest, JitsTakeOverEachOthersMemoryInWhateverOrderTheyAreRead) {
  whole_->Load({kCode, "sdk"}, At(800));
  CodeTimeline::AddSource(whole_, Source::kJitDump)->Load({kCode, "other"}, At(600));
  map_->Load({kCode, "new_leaf"}, Between(300, 320));
  dump_->Load({kCode, "leaf"}, At(100));
  EXPECT_EQ(History(*whole_), "new_leaf 100 leaf 300 reused 320 new_leaf 600 other 800 sdk");
  EXPECT_TRUE(whole_->OwnerAt(kCode.start, Time(200)).dead);
}

TEST_F(SourcesTest, DifferentCodeInNoKnownOrderIsReused) {
  dump_->Load({kCode, "a"}, kBeforeAttach);
  map_->Load({kCode, "b"}, kBeforeAttach);
  EXPECT_EQ(History(*whole_), "reused");
}

TEST_F(SourcesTest, TheSdkKnowsThatItsCodeIsLive) {
  whole_->Load({kCode, "Cart.add"}, At(0));
  map_->Load({kCode, "add in Cart"}, Between(0, 20));
  EXPECT_EQ(History(*whole_), "Cart.add");
}

TEST_F(SourcesTest, AChildInheritsFromAllUntilOneOfItsOwnSpeaks) {
  map_->Load({kCode, "parent"}, Between(10, 600));
  const auto child = std::make_shared<CodeTimeline>(whole_, Time(100));
  CodeTimeline::AddSource(child, Source::kPerfMap)
      ->Load({{300, 400}, "elsewhere"}, Between(100, 200));
  CodeTimeline::AddSource(child, Source::kJitDump)->Load({kCode, "child"}, At(500));
  EXPECT_EQ(History(*child), "parent 500 child");
}

TEST_F(SourcesTest, AGapEndsOnlyItsOwnSourcesCode) {
  dump_->Load({kCode, "dump"}, kBeforeAttach);
  map_->UnloadAll(At(300));
  EXPECT_EQ(History(*whole_), "dump");
}

}  // namespace
}  // namespace profd
