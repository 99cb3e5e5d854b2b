#include "base/byte_reader.h"

#include <gtest/gtest.h>

#include <array>

namespace profd {
namespace {

constexpr std::array<uint8_t, 7> kBytes = {1, 2, 'h', 'i', 0, 'n', 'o'};

TEST(ByteReader, ReadsInOrder) {
  ByteReader reader(kBytes);
  EXPECT_EQ(reader.Read<uint16_t>(), 0x0201);
  EXPECT_EQ(reader.ReadString(), "hi");
  EXPECT_EQ(reader.remaining(), 2);
  EXPECT_TRUE(reader.ok());
}

TEST(ByteReader, FailsForGoodPastTheEnd) {
  ByteReader reader(kBytes);
  EXPECT_EQ(reader.Read<uint64_t>(), 0);
  EXPECT_EQ(reader.Read<uint8_t>(), 0);
  EXPECT_FALSE(reader.ok());
}

TEST(ByteReader, AStringNeedsItsTerminator) {
  ByteReader reader(Bytes(kBytes).subspan(5));
  EXPECT_EQ(reader.ReadString(), "");
  EXPECT_FALSE(reader.ok());
}

}  // namespace
}  // namespace profd
