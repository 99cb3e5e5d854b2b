#include "profile/query/window.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace profd {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// 2026-01-31 14:30:00 in a zone that has a rule and no file, 100 hours after the boot.
class WindowTest : public ::testing::Test {
 protected:
  WindowTest() { setenv("TZ", "JST-9", 1); }

  absl::StatusOr<v1::FetchRequest> Read(const TypedWindow& window) const {
    v1::FetchRequest request;
    RETURN_IF_ERROR(SetWindow(window, now_, "--", request));
    return request;
  }

  std::string ErrorOf(const TypedWindow& window) const { return Read(window).status().ToString(); }

  Duration Ago(const char* from) const {
    return now_.monotonic - FromNanos(Read({.from = from})->filter().from_ns());
  }

  Duration EndAhead(const std::optional<std::string>& from, const char* to) const {
    return FromNanos(Read({.from = from, .to = to})->filter().to_ns()) - now_.monotonic;
  }

  Clocks now_{MonoTime(100h), absl::FromUnixSeconds(1769837400)};
};

TEST_F(WindowTest, ReadsClockTimesEpochSecondsAndMonotonicTimes) {
  EXPECT_EQ(Ago("14:29"), 1min);
  EXPECT_EQ(Ago("14:29:59.75"), 250ms);
  EXPECT_EQ(Ago("14:31"), -1min);
  EXPECT_EQ(Ago("23:30"), 15h);
  EXPECT_EQ(Ago("05:00Z"), 30min);
  EXPECT_EQ(Ago("2026-01-30 14:30:00"), 24h);
  EXPECT_EQ(Ago("2026-01-31"), 14h + 30min);
  EXPECT_EQ(Ago("2026-01-31t05:00:00z"), 30min);
  EXPECT_EQ(Ago("2026-01-31T07:00:00+02:00"), 30min);
  EXPECT_EQ(Ago("1999-01-01T00:00"), 100h);
  EXPECT_EQ(Ago("@1769837399"), 1s);
  EXPECT_EQ(Ago("@1769837399.999999999"), 1ns);
  EXPECT_EQ(Ago("123456789012us"), 100h - 123456789012us);
}

TEST_F(WindowTest, WhatIsNoTimeIsNamed) {
  for (const char* bad : {"", "123", "25:00", "14:30x", "-5us", "@", "@-1", "@1e9", "@1.2.3",
                          "@inf", "infinite-future", "2026-02-30 10:00"}) {
    EXPECT_THAT(ErrorOf({.from = bad}), HasSubstr("--from: '" + std::string(bad) + "' is not a"));
  }
  EXPECT_THAT(ErrorOf({.to = "@1769837399000"}), HasSubstr("Give seconds"));
}

TEST_F(WindowTest, AnEndWithoutADateFollowsItsStart) {
  EXPECT_EQ(EndAhead("14:00", "18:00"), 3h + 30min);
  EXPECT_EQ(EndAhead("01:00", "23:30"), 9h);
  EXPECT_EQ(EndAhead("14:00", "01:30"), 11h);
  EXPECT_EQ(EndAhead("22:00", "23:30"), -15h);
  EXPECT_EQ(EndAhead("23:50", "00:30"), -14h);
  EXPECT_EQ(EndAhead("0us", "14:00"), -30min);
  EXPECT_EQ(EndAhead(std::nullopt, "18:00"), 3h + 30min);
  EXPECT_EQ(EndAhead(std::nullopt, "04:30"), -10h);
}

TEST_F(WindowTest, TimesInTheWrongOrderAreShownAsTheyWereRead) {
  EXPECT_THAT(ErrorOf({.from = "14:20", .to = "14:10"}),
              HasSubstr("2026-01-31 14:20:00 and 2026-01-31 14:10:00 JST. Swap them"));
  EXPECT_THAT(ErrorOf({.from = "22:20", .to = "22:10"}), HasSubstr("Swap them"));
}

TEST_F(WindowTest, ADurationCountsFromTheStartEvenBeforeTheBoot) {
  EXPECT_EQ(Read({.duration = "10s", .from = "14:29"})->duration_ns(), 10e9);
  const v1::FetchRequest early = *Read({.duration = "1h", .from = "2026-01-27 10:00"});
  EXPECT_EQ(early.filter().from_ns(), 0);
  EXPECT_EQ(Duration(early.duration_ns()), 30min);
  EXPECT_THAT(ErrorOf({.duration = "1s", .from = "14:00", .to = "14:10"}), HasSubstr("one window"));
}

TEST_F(WindowTest, ATimeThatTheClocksSkippedOrRepeatedIsRefused) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  EXPECT_THAT(ErrorOf({.from = "2026-03-29 02:30"}), HasSubstr("never came"));
  EXPECT_THAT(ErrorOf({.from = "2026-10-25 02:30"}), HasSubstr("came twice"));
  EXPECT_EQ(Ago("2026-03-29 01:59") - Ago("2026-03-29 03:00"), 1min);
}

}  // namespace
}  // namespace profd
