#include "base/io/target_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/support/dead_mount.h"
#include "tests/support/privilege.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

using std::chrono_literals::operator""ms;

std::string TextOf(const TargetFile& file, uint64_t offset = 0) {
  std::string text(64, '\0');
  text.resize(file.Read(offset, {reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  return text;
}

class TargetFileTest : public ::testing::Test {
 protected:
  absl::StatusOr<TargetFile> Open(const std::string& path, Symlinks last = Symlinks::kFollow) {
    return OpenRegularFileIn(root_.get(), path, last);
  }
  void Link(const std::string& target, const std::string& name) {
    ASSERT_EQ(symlink(target.c_str(), scratch_.PathOf("root/" + name).c_str()), 0);
  }

  const Scratch scratch_;
  const std::string inside_ = scratch_.Write("root/file", "inside");
  const std::string outside_ = scratch_.Write("file", "outside");
  const ScopedFd root_{open(scratch_.PathOf("root").c_str(), O_PATH | O_CLOEXEC)};
};

TEST_F(TargetFileTest, AReadEndsWhereTheFileNowDoes) {
  const TargetFile file = Open("/file").value();
  EXPECT_EQ(TextOf(file, 2), "side");
  ASSERT_EQ(truncate(inside_.c_str(), 3), 0);
  EXPECT_EQ(TextOf(file), "ins");
  EXPECT_EQ(file.Info().st_size, 3);
  EXPECT_EQ(TextOf(file, UINT64_MAX), "");
  EXPECT_EQ(TextOf(TargetFile()), "");
}

TEST_F(TargetFileTest, NoPathLeadsOutOfTheRoot) {
  Link("../file", "up");
  Link(outside_, "absolute");
  EXPECT_EQ(TextOf(Open("../file").value()), "inside");
  EXPECT_EQ(TextOf(Open("/up").value()), "inside");
  EXPECT_TRUE(absl::IsNotFound(Open("/absolute").status()));
  EXPECT_EQ(Open("/up", Symlinks::kRefuse).status().message(), "/up is a symbolic link");
  EXPECT_EQ(TextOf(OpenRegularFileByLink(root_.get(), "absolute", "it").value()), "outside");
}

TEST_F(TargetFileTest, OnlyARegularFileIsOpened) {
  ASSERT_EQ(mkfifo(scratch_.PathOf("root/fifo").c_str(), 0600), 0);
  EXPECT_EQ(Open("/fifo").status().message(), "/fifo is not a regular file");
  EXPECT_EQ(Open("/").status().message(), "/ is not a regular file");
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 0);
}

TEST_F(TargetFileTest, ALeaseIsNotWaitedFor) {
  const ScopedFd holder(open(inside_.c_str(), O_RDWR | O_CLOEXEC));
  // The holder is told of the open by a signal. This one is ignored.
  ASSERT_EQ(fcntl(holder.get(), F_SETSIG, SIGURG), 0);
  SKIP_UNLESS(fcntl(holder.get(), F_SETLEASE, F_WRLCK) == 0, "needs leases on files in /tmp");
  EXPECT_EQ(Open("/file").status(), Stalled("the holder of a lease on /file"));
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 0);
  ASSERT_EQ(fcntl(holder.get(), F_SETLEASE, F_UNLCK), 0);
  EXPECT_EQ(TextOf(Open("/file").value()), "inside");
}

TEST_F(TargetFileTest, AnOpenOnAMountThatNeverAnswersIsLeftBehind) {
  DeadMount mount;
  SKIP_UNLESS(mount.root() >= 0, DeadMount::kNeeds);
  {
    IoDeadline brief(IoKey::OfProcess(1), 20ms);
    const IoDeadline::Scope scope(brief);
    EXPECT_EQ(OpenRegularFileIn(mount.root(), "/file").status(), Stalled("/file"));
  }
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 1);
  EXPECT_TRUE(S_ISDIR(CachedInfo(mount.root()).st_mode));
  EXPECT_EQ(TextOf(Open("/file").value()), "inside");
  mount.Abort();
  while (IoDeadline::CallsLeftBehind() > 0) std::this_thread::sleep_for(1ms);
}

// A file in /proc is neither in memory nor on a disk, so a helper reads it and closes it.
TEST_F(TargetFileTest, ThreadsShareAFileThatIsNotLocal) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    const TargetFile file{ScopedFd(open("/proc/version", O_RDONLY | O_CLOEXEC))};
    EXPECT_NE(file.Guarded(gettid), gettid());
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([file, &right] {
        for (int i = 0; i < 50; ++i) right += TextOf(file).starts_with("Linux version");
      });
    }
  }
  EXPECT_EQ(right, 200);
}

}  // namespace
}  // namespace profd::testing
