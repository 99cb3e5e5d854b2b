#include "base/io/file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/io/target_file.h"
#include "tests/support/scratch.h"

namespace profd {
namespace {

class FileTest : public ::testing::Test {
 protected:
  testing::Scratch scratch_;
  ScopedFd root_{open(scratch_.path().c_str(), O_PATH)};
};

TEST_F(FileTest, AnAtomicWriteGoesThroughALink) {
  const std::string file = scratch_.Write("file", "old");
  ASSERT_EQ(symlink("file", scratch_.PathOf("link").c_str()), 0);
  ASSERT_TRUE(WriteFileAtomically(scratch_.PathOf("link"), "new").ok());
  EXPECT_EQ(*ReadFile(file), "new");
}

TEST_F(FileTest, CheckWritableLeavesTheFileAlone) {
  const std::string file = scratch_.Write("file", "old");
  EXPECT_TRUE(CheckWritable(file).ok());
  EXPECT_EQ(*ReadFile(file), "old");
  EXPECT_FALSE(CheckWritable(scratch_.PathOf("missing/file")).ok());
  EXPECT_FALSE(CheckWritable(scratch_.path()).ok());
}

TEST_F(FileTest, ALinkCannotLeaveTheRoot) {
  scratch_.Write("etc/passwd", "inside");
  ASSERT_EQ(symlink("/../etc/passwd", scratch_.PathOf("link").c_str()), 0);
  const auto fd = OpenRegularFileIn(root_.get(), "/link");
  ASSERT_TRUE(fd.ok());
  EXPECT_EQ(lseek(fd->fd(), 0, SEEK_END), 6);
  EXPECT_EQ(OpenRegularFileIn(root_.get(), "/link", Symlinks::kRefuse).status().message(),
            "/link is a symbolic link");
}

TEST_F(FileTest, AFifoIsRefusedWithoutBlocking) {
  ASSERT_EQ(mkfifo(scratch_.PathOf("fifo").c_str(), 0600), 0);
  EXPECT_EQ(OpenRegularFileIn(root_.get(), "/fifo").status().message(),
            "/fifo is not a regular file");
}

}  // namespace
}  // namespace profd
