#include "symbolizer/elf/symbols/folded.h"

#include <gtest/gtest.h>

#include "symbolizer/elf/testing.h"
#include "symbolizer/module.h"

namespace profd::testing {
namespace {

class FoldedTest : public ::testing::TestWithParam<std::string> {
 protected:
  // The region's name, after checking that no frame says anything else, or has a line.
  std::string NameWithoutLines(const std::string& symbol, const std::string& suffix = "") {
    Module module(OpenObject(path_ + suffix), nullptr);
    const FileNames names = module.NamesAt({SymbolsOf(path_).at(symbol).start + 8});
    for (const SourceFrame& frame : names.frames) EXPECT_EQ(frame, SourceFrame{names.region->name});
    return names.region.value().name;
  }

  const std::string path_ = FixturePath("twins_" + GetParam());
};

INSTANTIATE_TEST_SUITE_P(Linkers, FoldedTest, ::testing::Values("gold", "lld", "mold"),
                         [](const auto& test) { return test.param; });

TEST_P(FoldedTest, SharedCodeHasAllItsNamesAndNoLines) {
  EXPECT_EQ(NameWithoutLines("parse"), "[Folded] parse | parse_request");
  EXPECT_EQ(NameWithoutLines("parse", ".symbols"), "[Folded] parse | parse_request");
  EXPECT_EQ(NameWithoutLines("first_static"), "[Folded] first_static | second_static");
  EXPECT_EQ(NameWithoutLines("in_first_file"), "[Folded] in_first_file | in_second_file");
}

TEST_P(FoldedTest, AnAliasKeepsOneNameAndItsLines) {
  ObjectNames names(OpenObject(path_));
  const FileAddress address{SymbolsOf(path_).at("take").start};
  EXPECT_EQ(names.RegionAt(address).value().name, "take");
  EXPECT_GT(names.FramesAt(address).at(0).line, 0);
}

TEST_P(FoldedTest, TheLinkerIsKnownToFold) {
  EXPECT_TRUE(LinkerCanFold(*OpenObject(path_ + ".symbols")));
  EXPECT_FALSE(LinkerCanFold(*OpenObject(kLibc)));
}

TEST(AliasTest, ItTakesEvidence) {
  for (const bool linker_can_fold : {false, true}) {
    const auto are_aliases = [&](const char* a, const char* b, uint8_t binding = STB_GLOBAL) {
      return AreAliases({a, binding}, {b, binding}, linker_can_fold);
    };
    EXPECT_TRUE(are_aliases("malloc", "__libc_malloc"));
    EXPECT_TRUE(are_aliases("_ZN1SC1Ev", "_ZN1SC2Ev"));
    EXPECT_TRUE(are_aliases("f", "f.localalias"));
    EXPECT_FALSE(are_aliases("_ZN2C11fEv", "_ZN2C21fEv"));
    EXPECT_FALSE(are_aliases("_Z1fIiEvv", "_Z1fIjEvv", STB_WEAK));
    EXPECT_FALSE(are_aliases("_ZN1a1f17h0123456789abcdefE", "_ZN1a1f17hfedcba9876543210E"));
    EXPECT_FALSE(are_aliases("step", "step2", STB_LOCAL));
    EXPECT_FALSE(are_aliases("encode", "decode"));
    EXPECT_TRUE(are_aliases("malloc", "tc_malloc"));
    EXPECT_TRUE(are_aliases("_ZdlPv", "tc_delete"));
    EXPECT_EQ(are_aliases("parse", "parse_all"), !linker_can_fold);
    EXPECT_EQ(are_aliases("helper", "helper", STB_LOCAL), !linker_can_fold);
  }
}

TEST(AliasTest, AnAllocatorsManyNamesAreOneFunction) {
  EXPECT_EQ(OtherFunctions({{"free"}, {"tc_delete"}, {"_ZN1a1bEv"}, {"_ZdlPv"}, {"_ZdaPv"}}, false),
            std::vector<std::string>{"_ZN1a1bEv"});
}

TEST(FoldedNameTest, ALongListIsCounted) {
  EXPECT_EQ(FoldedName({"j", "i", "h", "g", "f", "e", "d", "c", "b", "a", "a"}),
            "[Folded] a | b | c | d | e | f | g | 3 more");
}

}  // namespace
}  // namespace profd::testing
