#include "symbolizer/jit/jitdump/jitdump.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <functional>

#include "arch/machine.h"
#include "base/io/file.h"
#include "symbolizer/jit/code_memory.h"
#include "symbolizer/jit/jitdump/jitdump_writer.h"
#include "tests/support/scratch.h"

namespace profd {
namespace {

using std::chrono::milliseconds;
using testing::JitDumpWriter;

constexpr AddressRange kFirst = {0x1000, 0x1100};
constexpr AddressRange kSecond = {0x2000, 0x2100};

uint64_t Monotonic() { return ToNanos(Now()); }

// A time that is a millisecond away from whatever happens before and after.
MonoTime Pause() {
  const MonoTime middle = Now() + milliseconds(1);
  while (Now() < middle + milliseconds(1)) continue;
  return middle;
}

class JitDumpTest : public ::testing::Test {
 protected:
  void Append(const std::string& bytes) {
    EXPECT_TRUE(WriteAll(file_.fd(), bytes).ok());
    reader_.Read(file_);
    for (turns_ = 1; reader_.unread_bytes() > 0; ++turns_) reader_.Read(file_);
  }

  std::string Owner(AddressRange code, MonoTime time = Now()) {
    const Ownership owner = timeline_->OwnerAt(code.start, time);
    if (owner.kind == Ownership::Kind::kNone) return "-";
    return owner.kind == Ownership::Kind::kOwned ? owner.code->name : "?";
  }

  std::string LineAt(uint64_t address) {
    const auto code = timeline_->OwnerAt(address, Now()).code;
    const JitDetails::Line* line = code->details->LineAt(address - code->range.start);
    return line ? code->details->files[line->file] + ":" + std::to_string(line->line) : "";
  }

  // The owners of one address before, between and after two loads that are read together.
  std::string OwnersUnder(const std::function<uint64_t()>& clock, bool claims_cycle_counter) {
    const MonoTime before = Pause();
    std::string bytes = dump_.Header(claims_cycle_counter) + dump_.Load(clock(), kFirst, "a");
    const MonoTime between = Pause();
    bytes += dump_.Load(clock(), kFirst, "b");
    Pause();
    Append(bytes);
    return Owner(kFirst, before) + Owner(kFirst, between) + Owner(kFirst);
  }

  testing::Scratch scratch_;
  TargetFile file_{ScopedFd(open(scratch_.Write("dump", "").c_str(), O_RDWR | O_APPEND))};
  std::shared_ptr<CodeTimeline> timeline_ = std::make_shared<CodeTimeline>();
  JitDumpReader reader_{timeline_, Now()};
  JitDumpWriter dump_;
  // How many the last Append took.
  int turns_ = 0;
};

TEST_F(JitDumpTest, MonotonicStamps) { EXPECT_EQ(OwnersUnder(Monotonic, false), "-ab"); }
TEST_F(JitDumpTest, CycleStamps) { EXPECT_EQ(OwnersUnder(ReadCycleCounter, true), "-ab"); }
TEST_F(JitDumpTest, UnannouncedCycles) { EXPECT_EQ(OwnersUnder(ReadCycleCounter, false), "-ab"); }
TEST_F(JitDumpTest, FalselyAnnouncedCycles) { EXPECT_EQ(OwnersUnder(Monotonic, true), "-ab"); }

TEST_F(JitDumpTest, WallClockStamps) {
  EXPECT_EQ(OwnersUnder([] { return ToNanos(Now() + WallClockOffset()); }, false), "-ab");
  EXPECT_EQ(reader_.counts().untimed, 0);
}

TEST_F(JitDumpTest, WithoutAClockNoOwnerIsGuessed) {
  EXPECT_EQ(OwnersUnder([] { return 0; }, false), "??b");
  EXPECT_EQ(reader_.counts().untimed, 2);
}

TEST_F(JitDumpTest, RecordsMayArriveAByteAtATime) {
  std::string bytes = dump_.Header() + JitDumpWriter::Lines(kFirst.start, "a.x", {{0, 3}});
  bytes += dump_.Load(Monotonic(), kFirst, "a");
  for (const char byte : bytes) {
    ASSERT_EQ(Owner(kFirst), "-");
    Append({byte});
  }
  EXPECT_EQ(LineAt(kFirst.start), "a.x:3");
  EXPECT_EQ(reader_.counts().damaged, 0);
  EXPECT_FALSE(reader_.is_mid_record());
}

TEST_F(JitDumpTest, BytesSeenInTheWritersBufferAreNotTakenAgain) {
  const std::string header = dump_.Header();
  const std::string load = dump_.Load(0, kFirst, "a");
  Append(header + load.substr(0, 20));
  EXPECT_FALSE(reader_.Consume(header.size() + 21, load.substr(21))) << "a gap";
  EXPECT_TRUE(reader_.Consume(header.size() + 20, load.substr(20)));
  EXPECT_EQ(Owner(kFirst), "a");
  Append(load.substr(20) + dump_.Load(0, kSecond, "b"));
  EXPECT_EQ(reader_.counts().records, 2);
  EXPECT_EQ(reader_.counts().damaged, 0);
}

TEST_F(JitDumpTest, MovedCodeKeepsItsNameAndLines) {
  Append(dump_.Header() + JitDumpWriter::Lines(kFirst.start, "a.x", {{0, 3}, {8, 4}}));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  const MonoTime before = Pause();
  Append(dump_.Move(Monotonic(), kFirst, kSecond.start));
  EXPECT_EQ(Owner(kFirst, before) + Owner(kSecond, before), "a-");
  EXPECT_EQ(Owner(kFirst) + Owner(kSecond), "-a");
  EXPECT_EQ(LineAt(kSecond.start + 8), "a.x:4");
}

TEST_F(JitDumpTest, BiasedLinesWithABrokenFileNameAreStillUsed) {
  const std::string broken("\x01\0\0\xd3IY", 6);
  Append(dump_.Header() + JitDumpWriter::Lines(kFirst.start, broken, {{0x40, 3}, {0x48, 4}}));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(LineAt(kFirst.start + 7) + LineAt(kFirst.start + 8), ":3:4");
}

TEST_F(JitDumpTest, LinesMayStartBeforeTheirCode) {
  Append(dump_.Header() +
         JitDumpWriter::Lines(kFirst.start, "a.erl", {{-96, 7}, {-48, 8}, {0x40, 10}, {0x100, 0}}));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(LineAt(kFirst.start), "a.erl:8");
  EXPECT_EQ(LineAt(kFirst.start + 0x3f), "a.erl:8");
  EXPECT_EQ(LineAt(kFirst.start + 0x40), "a.erl:10");
  EXPECT_EQ(reader_.counts().damaged, 0);
}

TEST_F(JitDumpTest, AllOfAModulesLinesMayPrecedeAllItsLoads) {
  Append(dump_.Header() + JitDumpWriter::Lines(kFirst.start, "a.c", {{0x40, 3}, {0x48, 4}}) +
         JitDumpWriter::Lines(kSecond.start, "b.c", {{0x40, 5}}));
  Append(dump_.Load(Monotonic(), {0x3000, 0x3100}, "without lines"));
  Append(dump_.Load(Monotonic(), kSecond, "b"));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(LineAt(kFirst.start + 8), "a.c:4");
  EXPECT_EQ(LineAt(kSecond.start), "b.c:5");
}

TEST_F(JitDumpTest, LinesWhoseCodeNeverCameAreNotGivenToLaterCode) {
  Append(dump_.Header() + JitDumpWriter::Lines(kFirst.start, "a.c", {{0, 3}}));
  Append(dump_.Load(Monotonic(), kSecond, "b") +
         JitDumpWriter::Lines(kSecond.start, "c.c", {{0, 5}}));
  Append(dump_.Load(Monotonic(), kFirst, "later"));
  EXPECT_EQ(timeline_->OwnerAt(kFirst.start, Now()).code->details, nullptr);
}

TEST_F(JitDumpTest, LinesThatWaitForCodeAreBounded) {
  const std::string file(100'000, 'x');
  std::string bytes = dump_.Header();
  for (uint64_t code = 1; code <= 100; ++code)
    bytes += JitDumpWriter::Lines(code << 12, file, {{0, 3}});
  Append(bytes + dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(reader_.counts().damaged, 100 - (8 << 20) / file.size());
  EXPECT_EQ(LineAt(kFirst.start), file + ":3");
}

TEST_F(JitDumpTest, UnwindTablesLieWhereTheirHeaderSays) {
  const std::string header = "\x01\x0c\xff\xff" + JitDumpWriter::Raw(uint64_t{0x5000});
  const std::string table = JitDumpWriter::TableOfFixedFrame();
  const jitdump::UnwindInfo info = {header.size() + table.size(), header.size()};
  Append(dump_.Header() + JitDumpWriter::Record(jitdump::RecordType::kUnwindInfo, 0,
                                                JitDumpWriter::Raw(info) + header + table));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(timeline_->OwnerAt(kFirst.start, Now()).code->details->eh_frame_offset,
            0x5000 - kFirst.start);
}

TEST_F(JitDumpTest, DamagedLinesCostOnlyThemselves) {
  Append(dump_.Header() + JitDumpWriter::Lines(kFirst.start, "a.x", {{0x5000, 3}}));
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(Owner(kFirst), "a");
  EXPECT_EQ(reader_.counts().damaged, 1);
}

TEST_F(JitDumpTest, GoesOnAfterAnyCutOrGarbage) {
  Append(dump_.Header());
  const std::string torn = dump_.Load(0, kFirst, "torn");
  for (size_t cut = 1; cut < torn.size(); cut += 3) {
    for (const std::string& damage : {torn.substr(0, cut), std::string(cut, '\xff')}) {
      const std::string name = "after " + std::to_string(dump_.last_index);
      Append(damage + dump_.Load(0, kSecond, name) + dump_.Load(0, {0x3000, 0x3100}, "next"));
      ASSERT_EQ(Owner(kSecond), name) << cut;
    }
  }
  EXPECT_GT(reader_.counts().damaged, 100);
}

TEST_F(JitDumpTest, WhatAForkedChildWritesIsIgnored) {
  const std::string first = dump_.Load(Monotonic(), kFirst, "a");
  Append(dump_.Header() + first);
  Append(dump_.Load(Monotonic(), kFirst, "b"));
  Append(first.substr(30) + first + JitDumpWriter{.pid = 8}.Load(Monotonic(), kFirst, "child"));
  EXPECT_EQ(Owner(kFirst), "b");
}

TEST_F(JitDumpTest, ATruncatedFileIsFollowedFromItsNewEnd) {
  Append(dump_.Header() + dump_.Load(Monotonic(), kFirst, "a"));
  ASSERT_EQ(ftruncate(file_.fd(), 0), 0);
  Append(dump_.Load(Monotonic(), kSecond, "b"));
  EXPECT_EQ(Owner(kFirst) + Owner(kSecond), "ab");
}

TEST_F(JitDumpTest, AHoleOfAnySizeTakesOneTurnAndCostsNoRecord) {
  Append(dump_.Header() + dump_.Load(Monotonic(), kFirst, "a"));
  ASSERT_EQ(ftruncate(file_.fd(), off_t{10} << 30), 0);
  Append(dump_.Load(Monotonic(), kSecond, "b"));
  EXPECT_EQ(Owner(kFirst) + Owner(kSecond), "ab");
  EXPECT_EQ(turns_, 2);
}

TEST_F(JitDumpTest, TheBytesOfLargeCodeAreNotRead) {
  const AddressRange large = {0x100000, 0x100000 + 40 * kBlockBytes};
  std::string bytes = dump_.Header() + dump_.Load(Monotonic(), large, "large");
  Append(bytes += dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(Owner(large) + Owner(kFirst), "largea");
  EXPECT_EQ(turns_, 3);
  EXPECT_EQ(reader_.counts().damaged, 0);
}

TEST_F(JitDumpTest, AnOverlongNameIsDroppedWithTheOneThatItReplaces) {
  Append(dump_.Header() + dump_.Load(Monotonic(), kFirst, "a"));
  Append(dump_.Load(Monotonic(), kFirst, std::string(CodeTimeline::kLongestName + 1, 'x')));
  EXPECT_EQ(Owner(kFirst), "-");
  EXPECT_EQ(timeline_->dropped(), 1);
}

TEST_F(JitDumpTest, LargeRecordsOfLinesAreHeldByFewReadersAtOnce) {
  const std::vector<std::pair<uint64_t, uint32_t>> entries(50'000, {0, 3});
  const std::string lines = JitDumpWriter::Lines(kFirst.start, "a.x", entries);
  Append(dump_.Header() + lines);
  std::vector<std::shared_ptr<void>> others;
  while (auto lease = timeline_->memory().LeaseLargeRecord()) others.push_back(std::move(lease));
  EXPECT_EQ(others.size(), CodeLimits().large_records - 1);
  Append(dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_EQ(LineAt(kFirst.start), "a.x:3");

  EXPECT_NE(others.emplace_back(timeline_->memory().LeaseLargeRecord()), nullptr);
  Append(lines + dump_.Load(Monotonic(), kFirst, "b"));
  EXPECT_EQ(Owner(kFirst), "b");
  EXPECT_EQ(timeline_->OwnerAt(kFirst.start, Now()).code->details, nullptr);
  EXPECT_EQ(reader_.counts().damaged, 1);
}

TEST_F(JitDumpTest, RecordsInsideRecordsAreSearchedOnlyOnce) {
  std::string nest;
  for (int depth = 0; depth < 100; ++depth) {
    const std::string body = JitDumpWriter::Raw(jitdump::UnwindInfo{nest.size()}) + nest;
    nest = dump_.Load(0, kFirst, "a") +
           JitDumpWriter::Record(jitdump::RecordType::kUnwindInfo, 0, body);
  }
  Append(dump_.Header() + nest + std::string(64, '\xff') + dump_.Load(0, kSecond, "b"));
  EXPECT_EQ(Owner(kSecond), "b");
  EXPECT_EQ(reader_.counts().records, 3);
}

TEST_F(JitDumpTest, AnotherKindOfFileIsRefused) {
  Append(std::string(100, 'x') + dump_.Load(Monotonic(), kFirst, "a"));
  EXPECT_NE(reader_.refusal(), "");
  EXPECT_EQ(Owner(kFirst), "-");
}

}  // namespace
}  // namespace profd
