#include "symbolizer/jit/perf_map.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include "base/io/file.h"
#include "tests/support/scratch.h"

namespace profd {
namespace {

TEST(PerfMapLine, AcceptsTheFormsThatRuntimesWrite) {
  const JitCode expected{.range = {0xab0, 0xacf}, .name = "int A.f(int) x.js:1"};
  for (const char* prefix : {"ab0 1f ", "0xAB0 0X1F ", "  0x0000ab0\t1f \t",
                             "\xef\xbb\xbf"
                             "ab0 1f "}) {
    EXPECT_EQ(ParsePerfMapLine(prefix + expected.name), expected) << prefix;
    EXPECT_EQ(ParsePerfMapLine(prefix + expected.name + "\r"), expected) << prefix;
  }
}

TEST(PerfMapLine, RefusesWhatItWouldHaveToGuess) {
  for (const char* line : {"ab0", "ab0 1f", "ab0 1f  ", "ab0 1fx f", "ab0,1f,f", "-1 1 f", "0x 1 f",
                           "ffffffffffffffff 2 f", "10000000000000000 1 f"}) {
    EXPECT_FALSE(ParsePerfMapLine(line)) << line;
  }
}

class PerfMapReaderTest : public ::testing::Test {
 protected:
  bool Append(const std::string& text, bool writer_gone = false) {
    EXPECT_TRUE(WriteAll(file_.fd(), text).ok());
    const bool grew = reader_.Read(file_, timeline_, writer_gone);
    for (turns_ = 1; reader_.unread_bytes() > 0; ++turns_) reader_.Read(file_, timeline_);
    return grew;
  }

  std::string Owner(VirtualAddress address) {
    const Ownership owner = timeline_.OwnerAt(address, Now());
    return owner.kind == Ownership::Kind::kOwned ? owner.code->name : "";
  }

  testing::Scratch scratch_;
  TargetFile file_{ScopedFd(open(scratch_.Write("map", "").c_str(), O_RDWR | O_APPEND))};
  CodeTimeline timeline_;
  PerfMapReader reader_{Now()};
  // How many the last Append took.
  int turns_ = 0;
};

TEST_F(PerfMapReaderTest, ReadsEachLineOnce) {
  EXPECT_TRUE(Append("10 10 a\n"));
  EXPECT_FALSE(Append(""));
  EXPECT_TRUE(Append("20 10 b\n"));
  EXPECT_EQ(reader_.lines(), 2);
  EXPECT_EQ(Owner(0x10) + Owner(0x20), "ab");
}

TEST_F(PerfMapReaderTest, AHalfLineDatesFromItsFirstHalf) {
  Append("10 10 old\n");
  Append("10 10 ne");
  const MonoTime between_halves = Now();
  Append("");
  Append("w\n");
  EXPECT_EQ(Owner(0x10), "new");
  EXPECT_EQ(timeline_.OwnerAt(0x10, between_halves).kind, Ownership::Kind::kReused);
}

TEST_F(PerfMapReaderTest, AWatchDatesALineOnlyIfNoneOfItWasThereBefore) {
  const auto owner_while_quiet = [&](const std::string& next_write) {
    const MonoTime quiet = Now();
    // Longer than a file's time can lag.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    reader_.NoteQuietUntil(Now());
    Append(next_write);
    return timeline_.OwnerAt(0x10, quiet).kind;
  };
  Append("10 10 first\n");
  EXPECT_EQ(owner_while_quiet("10 10 second\n"), Ownership::Kind::kOwned);
  Append("10 10 thi");
  EXPECT_EQ(owner_while_quiet("rd\n"), Ownership::Kind::kReused);
}

TEST_F(PerfMapReaderTest, TheFilesTimeOverrulesALateWatch) {
  Append("10 10 old\n");
  ASSERT_TRUE(WriteAll(file_.fd(), "10 10 new\n").ok());
  const MonoTime written = Now();
  reader_.NoteQuietUntil(written + std::chrono::seconds(1));
  Append("");
  const Ownership owner = timeline_.OwnerAt(0x10, written);
  EXPECT_TRUE(owner.kind == Ownership::Kind::kReused || owner.code->name == "new");
  EXPECT_EQ(Owner(0x10), "new");
}

TEST_F(PerfMapReaderTest, ALastLineWithoutANewlineCountsOnceTheWriterHasGone) {
  Append("10 10 last");
  EXPECT_EQ(Owner(0x10), "");
  Append("", /*writer_gone=*/true);
  EXPECT_EQ(Owner(0x10), "last");
}

TEST_F(PerfMapReaderTest, AnEndlessNameIsDroppedWithTheOneThatItReplaces) {
  Append("10 10 old\n");
  Append("10 10 " + std::string(4 * kBlockBytes, 'x') + "\n20 10 next\n");
  EXPECT_EQ(turns_, 5);
  EXPECT_EQ(timeline_.dropped(), 1);
  EXPECT_EQ(reader_.malformed_lines(), 0);
  EXPECT_EQ(Owner(0x10) + Owner(0x20), "next");
}

TEST_F(PerfMapReaderTest, AFileWrittenAnewIsReadFromItsStart) {
  Append("10 10 a\n");
  ASSERT_EQ(ftruncate(file_.fd(), 0), 0);
  Append("10 10 b\n20 10 c\n");
  EXPECT_EQ(Owner(0x10) + Owner(0x20), "bc");
}

TEST_F(PerfMapReaderTest, ANewVersionTellsOfAllTheTimeSinceTheLast) {
  const std::string same_end = "30 10 " + std::string(200, 'c') + "\n";
  Append("10 10 a\n20 10 b\n" + same_end);
  const MonoTime between_versions = Now();
  Append("");
  ASSERT_EQ(ftruncate(file_.fd(), 0), 0);
  ASSERT_TRUE(WriteAll(file_.fd(), "10 10 x\n20 10 b\n" + same_end).ok());
  // Both versions may have been written in one tick of the clock that stamps files.
  const std::array<timespec, 2> another_time = {};
  ASSERT_EQ(futimens(file_.fd(), another_time.data()), 0);
  Append("");
  EXPECT_EQ(Owner(0x10), "x");
  EXPECT_EQ(timeline_.OwnerAt(0x10, between_versions).kind, Ownership::Kind::kReused);
  EXPECT_EQ(timeline_.OwnerAt(0x20, between_versions).kind, Ownership::Kind::kOwned);
}

TEST_F(PerfMapReaderTest, AHoleOfAnySizeTakesOneTurnAndCostsNoLine) {
  ASSERT_TRUE(WriteAll(file_.fd(), "10 10 first\n").ok());
  ASSERT_EQ(ftruncate(file_.fd(), off_t{1} << 40), 0);
  Append("\n20 10 last\n");
  EXPECT_EQ(Owner(0x10) + Owner(0x20), "firstlast");
  EXPECT_EQ(turns_, 2);
  EXPECT_GT(reader_.skipped_bytes(), kLargestBacklog);
}

TEST_F(PerfMapReaderTest, OfAHugeFileOnlyTheEndIsRead) {
  const FileState huge{.size = 2 * kLargestBacklog, .stored_bytes = 2 * kLargestBacklog};
  EXPECT_FALSE(GapAt(file_, huge, kLargestBacklog));
  const Gap gap = GapAt(file_, huge, 0).value();
  EXPECT_EQ(gap.end, huge.size - kTailBytes);
  EXPECT_TRUE(gap.has_data);
}

TEST_F(PerfMapReaderTest, WhatAnEarlierProgramLeftIsSkipped) {
  ASSERT_TRUE(WriteAll(file_.fd(), "10 10 stale\n").ok());
  reader_.Skip(file_);
  Append("20 10 fresh\n");
  EXPECT_EQ(Owner(0x10) + Owner(0x20), "fresh");
}

}  // namespace
}  // namespace profd
