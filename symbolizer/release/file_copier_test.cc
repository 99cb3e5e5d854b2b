#include "symbolizer/release/file_copier.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/io/file.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class FileCopierTest : public ::testing::Test {
 protected:
  TargetFile Original(const std::string& contents) {
    return ScopedFd(open(originals_.Write("file", contents).c_str(), O_RDWR | O_CLOEXEC));
  }

  const Scratch originals_;
  const Scratch copies_;
};

TEST_F(FileCopierTest, ACopyHasTheBytesTheHolesAndTheIdentityButNoName) {
  const std::string contents = "first" + std::string(4 << 20, '\0') + "last";
  const TargetFile original = Original(contents);
  const FileCopy copy = FileCopier(copies_.path(), 8 << 20).Copy(original).value();
  EXPECT_TRUE(ReadFile(PathOfDescriptor(copy.file.fd())).value() == contents);
  EXPECT_LT(copy.file.Info().st_blocks * 512, 1 << 20);
  EXPECT_EQ(copy.info.st_ino, original.Info().st_ino);
  EXPECT_TRUE(std::filesystem::is_empty(copies_.path()));
}

TEST_F(FileCopierTest, CopiesCountAgainstTheLimitUntilTheyAreDropped) {
  FileCopier copier(copies_.path(), 1024);
  const TargetFile original = Original(std::string(600, 'x'));
  std::optional<FileCopy> first = copier.Copy(original).value();
  EXPECT_THAT(std::string(copier.Copy(original).status().message()), HasSubstr("over 1 KiB"));
  first.reset();
  EXPECT_TRUE(copier.Copy(original).ok());
}

TEST_F(FileCopierTest, ItLeavesRoomOnTheDisk) {
  const TargetFile original = Original("sparse");
  ASSERT_EQ(ftruncate(original.fd(), std::filesystem::space(copies_.path()).available / 4 * 3), 0);
  EXPECT_THAT(std::string(FileCopier(copies_.path(), UINT64_MAX).Copy(original).status().message()),
              HasSubstr("too little room"));
}

}  // namespace
}  // namespace profd::testing
