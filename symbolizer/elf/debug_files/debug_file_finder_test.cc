#include <gtest/gtest.h>
#include <sys/stat.h>

#include "base/io/file.h"
#include "symbolizer/elf/names_pool.h"
#include "symbolizer/elf/testing.h"
#include "tests/support/dead_mount.h"
#include "tests/support/privilege.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

// Installs fixtures in a directory that stands for a target's root.
class DebugFileTest : public ::testing::Test {
 protected:
  std::string Install(const std::string& fixture, const std::string& path) {
    return root_.Copy(FixturePath(fixture), path.substr(1));
  }
  std::unique_ptr<ObjectNames> Open(const std::string& fixture) {
    Install(fixture, "/opt/bin/shop");
    return std::make_unique<ObjectNames>(OpenObjectIn(root_.path(), "/opt/bin/shop"));
  }

  // Whether all is as it was before stripping.
  bool IsComplete(ObjectNames& names) {
    ObjectNames original(OpenObject(FixturePath("gcc_dwarf5")));
    for (const uint64_t address : addresses_) {
      if (names.RegionAt({address})->name != original.RegionAt({address})->name) return false;
    }
    return ChainsAt(names, addresses_) == ChainsAt(original, addresses_);
  }

  void ExpectIgnored(ObjectNames& names, const std::string& reason) {
    EXPECT_EQ(ChainsAt(names, addresses_), std::vector<Chain>(addresses_.size()));
    EXPECT_TRUE(names.RegionAt({addresses_.back()})->name.starts_with("shop+0x"));
    EXPECT_FALSE(names.has_debug_info());
    ASSERT_EQ(names.problems().size(), 1);
    EXPECT_NE(names.problems()[0].find(reason), std::string::npos) << names.problems()[0];
  }

  // As Open, for a program that belongs to an ordinary user.
  std::unique_ptr<ObjectNames> OpenUsers(const std::string& fixture) {
    EXPECT_EQ(chown(Install(fixture, "/opt/bin/shop").c_str(), kNobody, kNobody), 0);
    return std::make_unique<ObjectNames>(OpenObjectIn(root_.path(), "/opt/bin/shop"));
  }

  const Scratch root_;
  const std::vector<uint64_t> addresses_ = AddressesIn(FixturePath("gcc_dwarf5"), 400);
  const std::string by_id_ = BuildIdPathOf(FixturePath("split"));
};

TEST_F(DebugFileTest, IsFoundInEachUsualPlaceInsideTheRoot) {
  for (const std::string& place :
       std::vector<std::string>{by_id_, "/opt/bin/split.debug", "/opt/bin/.debug/split.debug",
                                "/usr/lib/debug/opt/bin/split.debug"}) {
    const std::string installed = Install("split.debug", place);
    const auto names = Open("split");
    EXPECT_TRUE(IsComplete(*names)) << place;
    EXPECT_TRUE(names->has_debug_info());
    EXPECT_TRUE(names->problems().empty());
    unlink(installed.c_str());
  }
}

TEST_F(DebugFileTest, IsFoundOnTheHostWhenTheRootLacksIt) {
  Install("split", "/" + root_.PathOf("shop"));
  Install("split.debug", "/split.debug");
  ObjectNames names(OpenObjectIn(root_.path(), root_.PathOf("shop")));
  EXPECT_TRUE(IsComplete(names));
}

TEST_F(DebugFileTest, ASymbolicLinkResolvesInsideTheRoot) {
  Install("split.debug", "/store/real");
  const auto names = Open("split");
  ASSERT_EQ(symlink("/store/real", root_.PathOf("opt/bin/split.debug").c_str()), 0);
  EXPECT_TRUE(IsComplete(*names));
}

TEST_F(DebugFileTest, OneFromAnotherBuildIsIgnored) {
  Install("gcc_dwarf4", by_id_);
  ExpectIgnored(*Open("split"), "its build id does not match /opt/bin/shop");
}

TEST_F(DebugFileTest, AMismatchDoesNotHideTheRightOne) {
  Install("gcc_dwarf4", by_id_);
  Install("split.debug", "/opt/bin/split.debug");
  EXPECT_TRUE(IsComplete(*Open("split")));
}

TEST_F(DebugFileTest, WithoutABuildIdTheChecksumDecides) {
  const std::string path = Install("split_without_id.debug", "/opt/bin/split_without_id.debug");
  EXPECT_TRUE(IsComplete(*Open("split_without_id")));
  root_.Write("opt/bin/split_without_id.debug", ReadFile(path).value() + "x");
  ExpectIgnored(*Open("split_without_id"), "its checksum does not match");
}

TEST_F(DebugFileTest, ATruncatedOneIsIgnored) {
  ASSERT_EQ(truncate(Install("split.debug", by_id_).c_str(), 20000), 0);
  ExpectIgnored(*Open("split"), by_id_);
}

TEST_F(DebugFileTest, AFifoInItsPlaceIsNotOpened) {
  const auto names = Open("split");
  ASSERT_EQ(mkfifo(root_.PathOf("opt/bin/split.debug").c_str(), 0600), 0);
  ExpectIgnored(*names, "not a regular file");
}

TEST_F(DebugFileTest, OneOnAMountThatNeverAnswersIsGivenUp) {
  const DeadMount mount;
  SKIP_UNLESS(mount.root() >= 0, DeadMount::kNeeds);
  const auto file = ObjectFile::Open(ScopedFd(open(FixturePath("split").c_str(), O_RDONLY)),
                                     "/opt/bin/shop", ShareDescriptor(mount.root()));
  const NamingLimits limits{.waiting = std::chrono::milliseconds(20)};
  ObjectNames names(file.value(), nullptr, std::make_shared<NamesPool>(limits));
  EXPECT_TRUE(names.RegionAt({addresses_.back()})->name.starts_with("shop+0x"));
  EXPECT_EQ(names.problems().at(0), by_id_ + " does not answer");
  names.Refresh();
  EXPECT_EQ(IoDeadline::CallsLeftBehind(), 1);
}

TEST_F(DebugFileTest, ALinkReachesOnlyWhatTheProgramsOwnerMayRead) {
  REQUIRE_ROOT();
  const std::string secret = Install("split.debug", "/opt/bin/split.debug");
  ASSERT_EQ(chmod(secret.c_str(), 0640), 0);
  EXPECT_TRUE(IsComplete(*Open("split")));
  ExpectIgnored(*OpenUsers("split"), "user 65534, who owns what links to it, may not read it");
  ASSERT_EQ(chown(secret.c_str(), 0, kNobody), 0);
  EXPECT_TRUE(IsComplete(*OpenUsers("split")));

  ASSERT_EQ(chmod(Install("dwz.common", "/usr/lib/debug/.dwz/shop.debug").c_str(), 0600), 0);
  EXPECT_TRUE(IsComplete(*Open("dwz")));
  EXPECT_FALSE(IsComplete(*OpenUsers("dwz")));
}

TEST_F(DebugFileTest, AUsersSymbolicLinkTellsNothingOfAClosedDirectory) {
  REQUIRE_ROOT();
  const std::string secret = Install("split.debug", "/closed/real");
  ASSERT_EQ(chmod(root_.PathOf("closed").c_str(), 0700), 0);
  Open("split");
  const std::string link = root_.PathOf("opt/bin/split.debug");
  ASSERT_EQ(symlink("../../../closed/real", link.c_str()), 0);
  EXPECT_TRUE(IsComplete(*Open("split")));

  ASSERT_EQ(lchown(link.c_str(), kNobody, kNobody), 0);
  const auto names = Open("split");
  EXPECT_FALSE(IsComplete(*names));
  EXPECT_TRUE(names->problems().empty());
  ASSERT_EQ(chown(secret.c_str(), kNobody, kNobody), 0);
  EXPECT_TRUE(IsComplete(*Open("split")));
}

TEST_F(DebugFileTest, ALoopOfSymbolicLinksEnds) {
  const auto names = Open("split");
  ASSERT_EQ(symlink("./split.debug", root_.PathOf("opt/bin/split.debug").c_str()), 0);
  ExpectIgnored(*names, "symbolic links");
}

TEST_F(DebugFileTest, ASparseOneIsNotChecksummed) {
  const std::string path = Install("split_without_id.debug", "/opt/bin/split_without_id.debug");
  ASSERT_EQ(truncate(path.c_str(), off_t{1} << 30), 0);
  ExpectIgnored(*Open("split_without_id"), "are holes");
}

TEST_F(DebugFileTest, OneThatIsInstalledLaterIsUsedAfterARefresh) {
  Install("gcc_dwarf4", by_id_);
  const auto names = Open("split");
  EXPECT_FALSE(IsComplete(*names));
  EXPECT_FALSE(names->Refresh());
  const std::string installed = Install("split.debug", by_id_);
  EXPECT_FALSE(IsComplete(*names));
  EXPECT_TRUE(names->Refresh());
  EXPECT_TRUE(names->problems().empty());

  unlink(installed.c_str());
  EXPECT_FALSE(names->Refresh());
  EXPECT_TRUE(IsComplete(*names));
}

TEST_F(DebugFileTest, ADwzFileIsFoundByPathOrById) {
  Install("split_dwz.debug", by_id_);
  for (const std::string& place : std::vector<std::string>{
           "/usr/lib/debug/.dwz/shop.debug", BuildIdPathOf(FixturePath("dwz.common"))}) {
    const std::string installed = Install("dwz.common", place);
    const auto names = Open("split_dwz");
    EXPECT_TRUE(IsComplete(*names)) << place;
    EXPECT_TRUE(names->problems().empty());
    unlink(installed.c_str());
  }
}

TEST_F(DebugFileTest, AStandardSupplementIsFoundByARelativePath) {
  Install("dwz_standard.common", "/opt/common/shop.debug");
  EXPECT_TRUE(IsComplete(*Open("dwz_standard")));
}

TEST_F(DebugFileTest, AWrongDwzFileCostsOnlyInlinedFunctions) {
  Install("gcc_dwarf4", "/usr/lib/debug/.dwz/shop.debug");
  const auto names = Open("dwz");
  ObjectNames original(OpenObject(FixturePath("gcc_dwarf5")));
  for (const uint64_t address : addresses_) {
    const Chain chain = names->FramesAt({address});
    const Chain whole = original.FramesAt({address});
    ASSERT_EQ(chain.empty(), whole.empty());
    if (chain.empty()) continue;
    EXPECT_EQ(ToString({chain.back()}), ToString({whole.back()}));
    for (const SourceFrame& frame : chain) {
      EXPECT_NE(ToString(whole).find(ToString({frame})), std::string::npos) << frame.function;
    }
  }
  ASSERT_EQ(names->problems().size(), 2);
  EXPECT_TRUE(names->problems()[0].starts_with("ignored /usr/lib/debug/.dwz/shop.debug"));
}

}  // namespace
}  // namespace profd::testing
