#include "runtimes/python/layout.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

namespace profd::python {
namespace {

using ::testing::HasSubstr;

std::string RefusalOf(int minor, std::span<const uint64_t> words = {}) {
  const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), words.size_bytes());
  return std::string(BuildOf(minor, bytes).status().message());
}

TEST(Layout, AnUnknownVersionIsRefusedByName) {
  EXPECT_THAT(RefusalOf(8), HasSubstr("older than 3.9"));
  EXPECT_THAT(RefusalOf(16), HasSubstr("3.16 is newer"));
  EXPECT_EQ(RefusalOf(12), "");
}

TEST(Layout, DebugOffsetsMustBeWholeAndOfThatVersionAndWithinReach) {
  std::array<uint64_t, kDebugOffsetsBytes / 8> words = {0x7970677562656478, 0x030e01f0};
  EXPECT_THAT(RefusalOf(14, words), HasSubstr("unknown way"));
  words[40] = 112;
  EXPECT_EQ(RefusalOf(14, words), "");
  EXPECT_THAT(RefusalOf(13, words), HasSubstr("unknown way"));
  EXPECT_THAT(RefusalOf(14, std::span(words).first(40)), HasSubstr("unknown way"));
  words[32] = 250;
  EXPECT_THAT(RefusalOf(14, words), HasSubstr("unknown way"));
}

}  // namespace
}  // namespace profd::python
