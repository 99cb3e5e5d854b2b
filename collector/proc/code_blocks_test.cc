#include "collector/proc/code_blocks.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>

#include "base/io/scoped_mmap.h"

namespace profd {
namespace {

constexpr size_t kPage = 4096;

class CodeBlocksTest : public ::testing::Test {
 protected:
  VirtualAddress At(size_t offset) const {
    return reinterpret_cast<uintptr_t>(memory_.data()) + offset;
  }
  int ByteAt(size_t offset) {
    std::array<uint8_t, 1> byte{};
    return reader_.Read(At(offset), byte) == 1 ? byte[0] : -1;
  }

  ScopedMmap memory_{3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1};
  CodeBlocks blocks_;
  CodeBlocks::Reader reader_{blocks_, getpid()};
};

TEST_F(CodeBlocksTest, AReadCrossesBlocksAndEndsAtAHole) {
  for (size_t i = 0; i < kPage; ++i) memory_.data()[i] = i % 251;
  mprotect(memory_.data() + kPage, kPage, PROT_NONE);
  std::vector<uint8_t> bytes(kPage);
  ASSERT_EQ(reader_.Read(At(1000), bytes), kPage - 1000);
  for (size_t i = 1000; i < kPage; ++i) ASSERT_EQ(bytes[i - 1000], i % 251);
}

TEST_F(CodeBlocksTest, ExpectedBlocksAreReadAlongEvenBeyondAHole) {
  memory_.data()[2 * kPage] = 7;
  mprotect(memory_.data() + kPage, kPage, PROT_NONE);
  blocks_.Expect(getpid(), At(kPage));
  blocks_.Expect(getpid(), At(2 * kPage));
  EXPECT_EQ(ByteAt(0), 0);
  memory_.data()[2 * kPage] = 8;
  EXPECT_EQ(ByteAt(kPage), -1);
  EXPECT_EQ(ByteAt(2 * kPage), 7);
  blocks_.Expire();
  EXPECT_EQ(ByteAt(2 * kPage), 8);
}

}  // namespace
}  // namespace profd
