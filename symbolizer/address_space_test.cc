#include "symbolizer/address_space.h"

#include <gtest/gtest.h>

#include <random>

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
  const uint64_t last = 2 * AddressSpace::kMostDeadPieces;
  for (uint64_t time = 1; time <= last; ++time) {
    space.Map({.range = {0, 10}, .path = "/" + std::to_string(time)}, FromNanos(time));
    space.SpanAt(0);
  }
  EXPECT_EQ(PathAt(space, 0, 1), "none");
  EXPECT_EQ(PathAt(space, 0, last - 1000), "/" + std::to_string(last - 1000));
}

}  // namespace
}  // namespace profd
