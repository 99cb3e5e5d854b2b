#include "base/units.h"

#include <gtest/gtest.h>

namespace profd {
namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

TEST(Units, DurationsParseInEitherCase) {
  EXPECT_EQ(*ParseDuration("50us"), 50us);
  EXPECT_EQ(*ParseDuration("1.5MS"), 1500us);
  EXPECT_EQ(*ParseDuration(".5s"), 500ms);
  EXPECT_EQ(*ParseDuration("1m30s"), 90s);
  EXPECT_EQ(*ParseDuration("2 min"), 120s);
}

TEST(Units, AmbiguousOrAbsurdDurationsAreRefused) {
  for (const char* text : {"", "10", "-1s", "s", "1x", "nans", "1e3s", "1,5s", "99999999999h"}) {
    EXPECT_EQ(ParseDuration(text).status().code(), absl::StatusCode::kInvalidArgument) << text;
  }
}

TEST(Units, SizesArePowersOf1024) {
  EXPECT_EQ(*ParseSize("4096"), 4096);
  EXPECT_EQ(*ParseSize("32k"), 32768);
  EXPECT_EQ(*ParseSize("1.5MiB"), 1572864);
  for (const char* text : {"", "-1", "1Q", "1K1", "99999999999G"}) {
    EXPECT_FALSE(ParseSize(text).ok()) << text;
  }
}

TEST(Units, FormatsKeepThreeDigits) {
  EXPECT_EQ(FormatDuration(50us), "50 us");
  EXPECT_EQ(FormatDuration(999'700us), "1 s");
  EXPECT_EQ(FormatDuration(1254ms), "1.25 s");
  EXPECT_EQ(FormatDuration(200s), "3 min 20 s");
  EXPECT_EQ(FormatSize(1023), "1023 B");
  EXPECT_EQ(FormatSize(1572864), "1.5 MiB");
  EXPECT_EQ(FormatCount(1234567), "1,234,567");
  EXPECT_EQ(CountOf(1, "sample"), "1 sample");
  EXPECT_EQ(CountOf(1000, "process", "processes"), "1,000 processes");
}

}  // namespace
}  // namespace profd
