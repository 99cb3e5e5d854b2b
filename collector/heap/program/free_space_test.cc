#include "collector/heap/program/free_space.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

constexpr uint64_t kMebi = uint64_t{1} << 20;
constexpr uint64_t kGibi = uint64_t{1} << 30;
constexpr VirtualAddress kProgram = 4 * kMebi;
constexpr VirtualAddress kBreak = 30 * kMebi;
constexpr VirtualAddress kLibraries = 0x7f00'0000'0000;
constexpr VirtualAddress kStack = kLibraries + 100 * kGibi;

FreeSpace SpaceWith(uint64_t stack_limit) {
  return {{{.range = {kProgram, kProgram + kMebi}},
           {.range = {kLibraries - kGibi, kLibraries}},
           {.range = {kStack, kStack + kMebi}, .path = "[stack]"}},
          {kBreak, kBreak + kGibi},
          stack_limit};
}

bool IsFree(const FreeSpace& space, VirtualAddress page) {
  return space.Contains({page, page + 4096});
}

TEST(FreeSpaceTest, LeavesOutWhatIsMappedAndWhatCanGrow) {
  const FreeSpace space = SpaceWith(kGibi);
  for (const VirtualAddress page :
       {kProgram - 4096, kBreak - 4096, kBreak + 2 * kGibi, kLibraries, kStack - 2 * kGibi}) {
    EXPECT_TRUE(IsFree(space, page)) << std::hex << page;
  }
  for (const VirtualAddress page :
       {uint64_t{65536}, kProgram, kBreak, kBreak + kGibi - 4096, kLibraries - 4096, kStack - kGibi,
        kStack + kGibi, ~uint64_t{4095}}) {
    EXPECT_FALSE(IsFree(space, page)) << std::hex << page;
  }
}

TEST(FreeSpaceTest, GivesEachNearestPageOnce) {
  FreeSpace space = SpaceWith(kGibi);
  EXPECT_EQ(space.NearestPage(kLibraries - kMebi), kLibraries);
  space.Take({kLibraries, kLibraries + 4096});
  EXPECT_EQ(space.NearestPage(kLibraries - kMebi), kLibraries + 4096);
  EXPECT_EQ(space.NearestPage(kProgram + 100), kProgram - 4096);
}

TEST(FreeSpaceTest, PutsTheAgentAboveTheLibrariesUnlessTheStackMayNeedThat) {
  EXPECT_LT(*SpaceWith(8 * kMebi).QuietPlace(kMebi, 12345) - kLibraries, kGibi);
  EXPECT_LT(*SpaceWith(UINT64_MAX).QuietPlace(kMebi, 12345), kLibraries - kGibi);
}

}  // namespace
}  // namespace profd
