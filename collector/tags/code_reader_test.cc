#include "collector/tags/code_reader.h"

#include <atomic>
#include <map>
#include <thread>

#include "collector/tags/sdk_testing.h"

namespace profd::testing {
namespace {

const void* At(uintptr_t address) { return reinterpret_cast<const void*>(address); }

profd_code Publish(uintptr_t address, const std::string& name) {
  return profd_publish_code(At(address), 16, name.c_str(), PROFD_CODE_STUB, nullptr, 0);
}

// As "+name@address" and "-@address".
std::string Read(CodeReader& reader) {
  std::string text;
  for (const SdkCodeEvent& event : reader.Read()) {
    text += event.kind == SdkCodeEvent::Kind::kLoad ? " +" : " -";
    text += event.name + "@" + std::to_string(event.range.start);
  }
  return text;
}

SDK_TEST(CodeReader, GivesEveryFieldAndExactTimes) {
  const MonoTime before = Instant();
  profd_code code =
      profd_publish_code(At(100), 20, "f", PROFD_CODE_OPTIMIZED | PROFD_CODE_INVISIBLE, "a.x", 7);
  const MonoTime published = Instant();
  profd_move_code(&code, At(110));
  const MonoTime moved = Instant();
  profd_retire_code(code);
  const MonoTime retired = Instant();

  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  const std::vector<SdkCodeEvent> events = reader.Read();
  ASSERT_EQ(events.size(), 4);
  EXPECT_TRUE(TimeRange(before, published).Contains(events[0].time));
  EXPECT_TRUE(TimeRange(published, moved).Contains(events[1].time));
  EXPECT_EQ(events[2].time, events[1].time);
  EXPECT_TRUE(TimeRange(moved, retired).Contains(events[3].time));
  EXPECT_EQ(events[1].id, events[0].id);
  EXPECT_EQ(events[3].id, events[2].id);
  const SdkCodeEvent& load = events[2];
  EXPECT_EQ(load.range, AddressRange(110, 130));
  EXPECT_EQ(load.name + " " + load.file + ":" + std::to_string(load.line), "f a.x:7");
  EXPECT_EQ(load.tier, SdkCodeEvent::Tier::kOptimized);
  EXPECT_TRUE(load.invisible);
  EXPECT_EQ(Read(reader), "");
  EXPECT_EQ(reader.lost(), 0);
}

SDK_TEST(CodeReader, AStaleHandleDoesNothing) {
  profd_code stale = Publish(100, "old");
  profd_retire_code(stale);
  for (int i = 1; i < PROFD_MAX_CODE; ++i) Publish(1000 + 16 * i, "filler");
  Publish(100, "new");
  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  EXPECT_TRUE(Read(reader).ends_with(" +new@100"));
  profd_retire_code(stale);
  profd_retire_code(0);
  profd_retire_code(UINT64_MAX);
  profd_move_code(&stale, At(200));
  EXPECT_EQ(Read(reader), "");
}

SDK_TEST(CodeReader, CountsCodeThatFindsNoRoom) {
  for (int i = 0; i < PROFD_MAX_CODE; ++i) Publish(1000 + 16 * i, "filler");
  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  EXPECT_EQ(reader.Read().size(), PROFD_MAX_CODE);
  EXPECT_EQ(Publish(100, "extra"), 0);
  EXPECT_EQ(Read(reader), "");
  EXPECT_EQ(reader.lost(), 1);
}

SDK_TEST(CodeReader, AnOverrunEndsCodeWhenItWasLastSeen) {
  const profd_code first = Publish(100, "first");
  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  const uint64_t id = reader.Read().at(0).id;
  EXPECT_TRUE(reader.IsLive(id));
  const MonoTime last_seen = Instant();
  profd_retire_code(first);
  EXPECT_FALSE(reader.IsLive(id));
  for (int i = 0; i < 2 * PROFD_MAX_CODE; ++i) profd_retire_code(Publish(100, "later"));
  const std::vector<SdkCodeEvent> events = reader.Read();
  ASSERT_EQ(events.size(), 1 + 2 * PROFD_MAX_CODE);
  EXPECT_EQ(events[0].kind, SdkCodeEvent::Kind::kRetire);
  EXPECT_LT(events[0].time, last_seen);
  EXPECT_EQ(reader.lost(), 1 + PROFD_MAX_CODE);
}

SDK_TEST(CodeReader, SpreadsManyLongNamesOverSeveralReads) {
  for (int i = 0; i < PROFD_MAX_CODE; ++i) Publish(1000 + 16 * i, std::string(5000, 'n'));
  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  const std::vector<SdkCodeEvent> first = reader.Read();
  EXPECT_EQ(first.at(0).name.size(), PROFD_MAX_NAME_BYTES);
  EXPECT_TRUE(reader.has_backlog());
  size_t loads = first.size();
  while (reader.has_backlog()) loads += reader.Read().size();
  EXPECT_EQ(loads, PROFD_MAX_CODE);
}

SDK_TEST(CodeReader, NeverShowsTwoOwnersOfAnAddressWhileThreadsRaceIt) {
  Publish(1, "1");
  const SdkSegment segment = FindOwnSegment().value();
  CodeReader reader(segment);
  std::atomic<bool> stop = false;
  const auto churn = [&](uintptr_t base) {
    for (int i = 0; !stop; ++i) {
      const uintptr_t address = base + 16 * (i % 3);
      profd_retire_code(Publish(address, std::to_string(address)));
    }
  };
  std::array threads = {std::thread(churn, 1000), std::thread(churn, 2000)};
  std::map<uint64_t, uint64_t> owners;
  for (int loads = 0; loads < 30'000 && !::testing::Test::HasFailure();) {
    for (const SdkCodeEvent& event : reader.Read()) {
      if (event.kind == SdkCodeEvent::Kind::kRetire) {
        EXPECT_EQ(std::exchange(owners[event.range.start], 0), event.id);
      } else {
        ++loads;
        EXPECT_EQ(event.name, std::to_string(event.range.start));
        EXPECT_EQ(std::exchange(owners[event.range.start], event.id), 0);
      }
    }
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace profd::testing
