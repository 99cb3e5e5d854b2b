#include "symbolizer/address_space.h"

#include <gtest/gtest.h>

#include <random>

#include "symbolizer/stale_mappings.h"

namespace profd {
namespace {

std::string PathAt(const AddressSpace& space, VirtualAddress address, uint64_t time) {
  const AddressSpace::Piece* piece = space.PieceAt(address, FromNanos(time));
  return piece == nullptr ? "none" : piece->mapping->path;
}

TEST(AddressSpace, EverySampledAddressKeepsWhatWasMappedThen) {
  constexpr uint64_t kPages = 32;
  std::mt19937 random(1);
  AddressSpace space;
  std::vector<std::string> pages(kPages, "none");
  std::vector<std::tuple<VirtualAddress, uint64_t, std::string>> samples;
  for (uint64_t time = 1; time < 2000; ++time) {
    const uint64_t start = random() % kPages;
    const uint64_t end = std::min(kPages, start + 1 + random() % 6);
    const std::string path = std::array{"", "/a", "/b"}[random() % 3];
    space.Map({.range = {start, end}, .file_offset = start, .path = path}, FromNanos(time));
    std::fill(pages.begin() + start, pages.begin() + end, path);
    const VirtualAddress address = random() % kPages;
    ASSERT_EQ(space.SpanAt(address).has_value(), pages[address] != "none");
    samples.emplace_back(address, time, pages[address]);
  }
  space.UnmapAll(FromNanos(2000));
  for (const auto& [address, time, path] : samples) ASSERT_EQ(PathAt(space, address, time), path);
}

TEST(AddressSpace, WhatWasNeverSampledIsNotKept) {
  AddressSpace space;
  space.Map({.range = {0, 10}, .path = "/unsampled"}, FromNanos(1));
  space.Map({.range = {0, 10}, .path = "/sampled"}, FromNanos(2));
  space.SpanAt(5);
  space.Map({.range = {0, 10}, .path = "/live"}, FromNanos(3));
  EXPECT_EQ(PathAt(space, 5, 1), "none");
  EXPECT_EQ(PathAt(space, 5, 2), "/sampled");
  space.ForgetBefore(FromNanos(3));
  EXPECT_EQ(PathAt(space, 5, 2), "none");
  EXPECT_EQ(PathAt(space.Inherit(), 5, 3), "/live");
}

TEST(AddressSpace, WhatIsUnmappedKeepsItsPastAndGivesBackItsBytes) {
  AddressSpace space;
  for (uint64_t i = 0; i < 3; ++i)
    space.Map({.range = {10 * i, 10 * i + 5}, .path = "/a"}, FromNanos(1));
  space.SpanAt(0);
  space.Unmap({4, 5}, FromNanos(2));
  space.UnmapAllBut(std::array{AddressRange{24, 30}}, FromNanos(2));
  EXPECT_EQ(PathAt(space, 0, 1), "/a");
  EXPECT_EQ(PathAt(space, 0, 2), "none");
  EXPECT_EQ(PathAt(space, 10, 2), "none");
  EXPECT_EQ(PathAt(space, 20, 2), "/a");
  space.UnmapAll(FromNanos(3));
  EXPECT_GT(space.bytes(), 0);
  space.ForgetBefore(FromNanos(3));
  EXPECT_EQ(space.bytes(), 0);
}

TEST(AddressSpace, PastTheLimitTheOldestMappingsLoseTheirNames) {
  AddressSpace space;
  const uint64_t last = 2 * AddressSpace::kMaxDeadPieces;
  for (uint64_t time = 1; time <= last; ++time) {
    space.Map({.range = {0, 10}, .path = "/" + std::to_string(time)}, FromNanos(time));
    space.SpanAt(0);
  }
  EXPECT_EQ(PathAt(space, 0, 1), "none");
  EXPECT_EQ(PathAt(space, 0, last - 1000), "/" + std::to_string(last - 1000));
}

bool IsInDoubt(const AddressSpace& space, VirtualAddress address, uint64_t time) {
  return space.DoubtOf(*space.PieceAt(address, FromNanos(time)), FromNanos(time)).exists;
}

Mapping FileAt(AddressRange range, uint64_t inode) {
  return {.range = range, .path = "/" + std::to_string(inode), .unreadable = true, .inode = inode};
}

TEST(AddressSpace, WhileRecordsAreLostOnlyAddressesThatChangeHandsAreInDoubt) {
  AddressSpace space;
  space.Map(FileAt({0, 10}, 1), FromNanos(1));
  space.Map(FileAt({10, 20}, 2), FromNanos(1));
  space.SpanAt(0);
  space.Map(FileAt({0, 10}, 3), FromNanos(20));
  space.NoteLostRecords(FromNanos(10));
  space.NoteChecked(FromNanos(30));
  EXPECT_FALSE(IsInDoubt(space, 0, 9));
  EXPECT_TRUE(IsInDoubt(space, 0, 10));
  EXPECT_TRUE(IsInDoubt(space, 0, 29));
  EXPECT_FALSE(IsInDoubt(space, 0, 30));
  EXPECT_FALSE(IsInDoubt(space, 10, 15));
  EXPECT_EQ(space.DoubtOf(*space.PieceAt(0, FromNanos(5)), FromNanos(5)).valid_until,
            FromNanos(10));
}

class NoMemory final : public MemoryReader {
 public:
  size_t Read(VirtualAddress /*address*/, std::span<uint8_t> /*out*/) const override { return 0; }
};

TEST(StaleMappings, AClosedLibraryIsStaleOnlyIfOtherCodeMayHaveRunThere) {
  AddressSpace space;
  for (const uint64_t i : {1, 2, 3}) space.Map(FileAt({10 * i, 10 * i + 10}, i), FromNanos(1));
  space.Map({.range = {90, 95}}, FromNanos(1));
  space.NoteChecked(FromNanos(5));
  const std::vector<MapsEntry> maps = {
      {.range = {10, 20}, .executable = true, .inode = 1, .path = "/renamed"},
      {.range = {35, 40}, .executable = true}};
  EXPECT_EQ(FindStalePieces(space, maps, NoMemory()), (std::vector<AddressRange>{{30, 40}}));
  space.NoteStale(30);
  EXPECT_FALSE(IsInDoubt(space, 35, 4));
  EXPECT_TRUE(IsInDoubt(space, 35, 5));
  space.NoteLostRecords(FromNanos(6));
  EXPECT_EQ(FindStalePieces(space, maps, NoMemory()),
            (std::vector<AddressRange>{{20, 30}, {30, 40}}));
}

TEST(StaleMappings, LooksForMovedCodeGrowRareUntilMoreIsMapped) {
  MoveCheckPace pace;
  int checks = 0;
  const auto sample = [&](int count) {
    for (int i = 0; i < count; ++i) {
      pace.NoteSample();
      checks += pace.is_due();
      if (pace.is_due()) pace.NoteCheck({});
    }
    return std::exchange(checks, 0);
  };
  EXPECT_EQ(sample(64), 1);
  EXPECT_LT(sample(100'000), 16);
  pace.NoteGeneratedMapping(MonoTime() + std::chrono::minutes(1));
  EXPECT_EQ(sample(64), 1);
}

}  // namespace
}  // namespace profd
