#include "collector/perf/ring/ring.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace profd {
namespace {

// Stands in for the kernel.
class FakeRing {
 public:
  static constexpr size_t kBytes = 256;

  // A PERF_RECORD_LOST, padded, whose count serves to recognise it.
  bool Write(uint64_t time, uint64_t count, size_t padding_words = 0) {
    std::vector<uint64_t> words = {0, /*id=*/0, count};
    words.resize(words.size() + padding_words);
    words.insert(words.end(), {/*pid and tid=*/0, time, /*id=*/0});
    const perf_event_header header{PERF_RECORD_LOST, 0, static_cast<uint16_t>(8 * words.size())};
    std::memcpy(words.data(), &header, sizeof(header));
    if (control.data_head - control.data_tail + header.size > kBytes) return false;
    for (const uint64_t word : words) {
      std::memcpy(&data[control.data_head % kBytes], &word, sizeof(word));
      control.data_head += sizeof(word);
    }
    return true;
  }

  perf_event_mmap_page control{};
  std::array<uint8_t, kBytes> data{};
  PerfRingReader reader{&control, data};
};

std::vector<uint64_t> Merged(const std::vector<PerfRingReader*>& readers, uint64_t until) {
  std::vector<uint64_t> counts;
  MergeRings(readers, FromNanos(until),
             [&](size_t, const Record& record) { counts.push_back(record.LostCount()); });
  return counts;
}

TEST(Ring, RecordsOfAnySizeSurviveTheWrap) {
  FakeRing ring;
  std::mt19937 random(1);
  for (uint64_t next = 1; next < 2000;) {
    std::vector<uint64_t> written;
    while (ring.Write(next, next, random() % 12)) written.push_back(next++);
    ASSERT_EQ(Merged({&ring.reader}, next), written);
    ASSERT_EQ(ring.control.data_tail, ring.control.data_head);
  }
}

TEST(Ring, RingsMergeByTimeAndLaterRecordsWait) {
  FakeRing first, second;
  for (const uint64_t time : {1, 4, 5, 9}) first.Write(time, time);
  for (const uint64_t time : {2, 3, 7}) second.Write(time, time);
  EXPECT_EQ(Merged({&first.reader, &second.reader}, 7), (std::vector<uint64_t>{1, 2, 3, 4, 5}));
  EXPECT_EQ(Merged({&first.reader, &second.reader}, 99), (std::vector<uint64_t>{7, 9}));
}

TEST(Ring, TheKernelGetsNoRoomBackUntilTheRecordsAreFlushed) {
  FakeRing ring;
  ring.Write(1, 1);
  ring.Write(2, 2);
  std::vector<uint64_t> tails;
  const std::vector<PerfRingReader*> readers = {&ring.reader};
  MergeRings(
      readers, FromNanos(9), [](size_t, const Record&) {},
      [&] { tails.push_back(ring.control.data_tail); });
  EXPECT_EQ(tails, std::vector<uint64_t>{0});
  EXPECT_EQ(ring.control.data_tail, ring.control.data_head);
}

TEST(Ring, AnImpossibleSizeCannotStallTheReader) {
  FakeRing ring;
  ring.control.data_head = 64;
  EXPECT_TRUE(Merged({&ring.reader}, 9).empty());
  ring.Write(1, 1);
  EXPECT_EQ(Merged({&ring.reader}, 9), std::vector<uint64_t>{1});
}

TEST(Ring, ASizeThatWouldMisalignTheNextRecordIsRefused) {
  FakeRing ring;
  ring.Write(1, 1, /*padding_words=*/1);
  ring.data[offsetof(perf_event_header, size)] -= 3;
  EXPECT_TRUE(Merged({&ring.reader}, UINT64_MAX).empty());
  EXPECT_EQ(ring.control.data_tail, ring.control.data_head);
}

}  // namespace
}  // namespace profd
