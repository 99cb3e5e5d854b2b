// The parts that the agent and profd share.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <random>
#include <set>
#include <thread>

#include "agent/heap/address_set.h"
#include "agent/heap/sampling.h"
#include "collector/heap/agent/ring_reader.h"

namespace profd {
namespace {

TEST(SamplingTest, CountdownsAreExponential) {
  constexpr int kDraws = 100'000;
  for (const uint64_t interval : {uint64_t{4096}, uint64_t{512} << 10, uint64_t{1} << 36}) {
    uint64_t random = interval;
    std::vector<double> draws(kDraws);
    for (double& draw : draws) draw = agent::DrawCountdown(interval, random);
    std::ranges::sort(draws);
    double distance = 0;
    for (int i = 0; i < kDraws; ++i) {
      distance = std::max(distance, std::abs(-std::expm1(-draws[i] / interval) - 1.0 * i / kDraws));
    }
    // Kolmogorov-Smirnov, at a significance of 0.001.
    EXPECT_LT(distance, 1.95 / std::sqrt(kDraws)) << interval;
    EXPECT_GT(draws.back(), 9.0 * interval);
  }
}

TEST(SamplingTest, TinyBlocksAndIntervalsKeepTheirProbability) {
  constexpr int kDraws = 200'000;
  uint64_t random = 1;
  int sampled = 0;
  for (int i = 0; i < kDraws; ++i) sampled += agent::DrawCountdown(2, random) <= 1;
  EXPECT_NEAR(1.0 * sampled / kDraws, -std::expm1(-0.5), 0.004);
  EXPECT_EQ(agent::DrawCountdown(1, random), 0U);
}

TEST(AddressSetTest, MatchesAnOrdinarySetEvenWhenFull) {
  struct Storage {
    agent::AddressSet::Filter filter;
    agent::AddressSet::Table<8> table;
  };
  const auto storage = std::make_unique<Storage>();
  agent::AddressSet set(storage->filter, storage->table, 8);
  std::set<uint64_t> model;
  std::mt19937_64 random(1);
  int refused = 0;
  for (int step = 0; step < 50'000; ++step) {
    const uint64_t address = 16 * (1 + random() % 700);
    if (random() % 2 == 0) {
      ASSERT_EQ(set.Remove(address), model.erase(address) == 1);
    } else if (set.Insert(address)) {
      model.insert(address);
    } else {
      ++refused;
    }
    ASSERT_EQ(set.Contains(address), model.contains(address));
  }
  EXPECT_GT(refused, 0);
  set.Clear();
  EXPECT_EQ(std::ranges::count(storage->filter, 0), std::ssize(storage->filter));
}

class RingTest : public ::testing::Test {
 protected:
  RingTest() { reader_.Open(sizeof(records_)); }

  profd_reservation Reserve(uint32_t size) {
    return profd_ring_reserve(&ring_, records_, size, 256);
  }

  profd_ring ring_{};
  alignas(16) uint8_t records_[4096]{};
  RingReader reader_{&ring_, records_};
};

TEST_F(RingTest, DeliversEachWritersRecordsInOrder) {
  constexpr uint32_t kEach = 5000;
  const auto write = [&](uint32_t first) {
    for (uint32_t type = first; type < first + kEach;) {
      const profd_reservation reservation = Reserve(16 + type % 200);
      reservation.record ? profd_ring_commit(reservation, type++) : std::this_thread::yield();
    }
  };
  const std::jthread one(write, 1);
  const std::jthread two(write, 1 + kEach);
  uint32_t next[2] = {1, 1 + kEach};
  while (next[0] + next[1] < 2 + 3 * kEach) {
    reader_.Read([&](const RingReader::Record& record) {
      EXPECT_EQ(record.type, next[record.type > kEach]++);
      EXPECT_GE(record.bytes.size(), 16 + record.type % 200);
      return true;
    });
    std::this_thread::yield();
  }
}

TEST_F(RingTest, PassesOverAnIncompleteRecordAndComesBack) {
  const auto read_below = [&](uint32_t limit) {
    std::vector<uint32_t> types;
    reader_.Read([&](const RingReader::Record& record) {
      if (record.type < limit) types.push_back(record.type);
      return record.type < limit;
    });
    return types;
  };
  const profd_reservation slow = Reserve(48);
  for (const uint32_t type : {2, 9, 3}) profd_ring_commit(Reserve(16), type);
  EXPECT_EQ(read_below(5), std::vector<uint32_t>{2});
  EXPECT_EQ(ring_.tail, 0U);
  EXPECT_FALSE(reader_.Close());
  profd_ring_commit(slow, 1);
  EXPECT_EQ(read_below(10), (std::vector<uint32_t>{1, 9, 3}));
  EXPECT_TRUE(reader_.Close());
  EXPECT_EQ(Reserve(16).record, nullptr);
}

TEST_F(RingTest, StaysInBoundsWhateverTheTargetWrites) {
  std::mt19937_64 random(1);
  int records = 0;
  for (int round = 0; round < 20'000; ++round) {
    const uint64_t tail = reader_.read_position();
    const uint64_t end = (tail + random() % 6000) & (round % 7 == 0 ? ~0ULL : ~15ULL);
    ring_.head = end << 8 | (round % 4 == 0 ? random() % 64 : 12);
    auto* header = reinterpret_cast<profd_record*>(&records_[tail % 4096 / 16 * 16]);
    *header = {profd_ring_stamp(tail), static_cast<uint32_t>(random() % 400 * 16), 1};
    reader_.Read([&](const RingReader::Record& record) {
      EXPECT_GE(record.bytes.data(), records_);
      EXPECT_LE(record.bytes.data() + record.bytes.size(), std::end(records_));
      return ++records > 0;
    });
  }
  EXPECT_GT(records, 100);
  EXPECT_GT(reader_.malformed(), 100U);
}

}  // namespace
}  // namespace profd
