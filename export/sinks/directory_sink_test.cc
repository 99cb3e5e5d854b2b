#include "export/sinks/directory_sink.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "export/formats/saved.h"
#include "profile/testing/profile_maker.h"
#include "tests/support/scratch.h"

namespace profd::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::Profile OfKind(v1::Kind kind) { return ProfileMaker(kind).Add({.stack = {"main"}}).View(); }

// That many seconds into 2030.
Sink::Batch At(int seconds) { return {.time = absl::FromUnixSeconds(1'893'456'000 + seconds)}; }

class Directory : public ::testing::Test {
 protected:
  std::set<std::string> Names() const {
    std::set<std::string> names;
    for (const auto& it : std::filesystem::directory_iterator(path_))
      names.insert(it.path().filename());
    return names;
  }

  const Scratch scratch_;
  const std::string path_ = scratch_.PathOf("a/b");
};

TEST_F(Directory, NamesHoldTheTimeTheKindAndAnEndedTarget) {
  DirectorySink sink(path_, UINT64_MAX);
  for (const v1::Kind kind : {v1::KIND_CPU, v1::KIND_NATIVE_ALLOC, v1::KIND_WALL}) {
    ASSERT_TRUE(sink.Write(OfKind(kind), At(0)).ok());
  }
  Sink::Batch ended = At(1);
  ended.ended = {.service = "../my app", .pid = 7};
  ASSERT_TRUE(sink.Write(WorkedExample().View(), ended).ok());
  EXPECT_THAT(
      Names(),
      ElementsAre("20300101T000000.000Z-cpu.profd", "20300101T000000.000Z-heap.profd",
                  "20300101T000000.000Z-wall.profd", "20300101T000001.000Z-cpu-___my_app-7.profd"));
  EXPECT_EQ(ReadSaved(path_ + "/" + *Names().rbegin())->header().sample_count(), 4);
}

TEST_F(Directory, TheOldestGoFirst) {
  const v1::Profile profile = OfKind(v1::KIND_CPU);
  ASSERT_TRUE(DirectorySink(path_, UINT64_MAX).Write(profile, At(0)).ok());
  DirectorySink sink(path_, 2 * std::filesystem::file_size(path_ + "/" + *Names().begin()));
  for (const int second : {1, 2}) ASSERT_TRUE(sink.Write(profile, At(second)).ok());
  EXPECT_THAT(Names(),
              ElementsAre("20300101T000001.000Z-cpu.profd", "20300101T000002.000Z-cpu.profd"));
}

TEST_F(Directory, TheLatestBatchAndOtherFilesStayWhateverTheLimit) {
  scratch_.Write("a/b/mine.profd", "kept");
  scratch_.Write("a/b/20290101T000000.000Z-cpu.profd.tmp1", "left by a crash");
  DirectorySink sink(path_, 1);
  ASSERT_TRUE(sink.Write(OfKind(v1::KIND_CPU), At(0)).ok());
  ASSERT_TRUE(sink.Write(OfKind(v1::KIND_CPU), At(1)).ok());
  ASSERT_TRUE(sink.Write(OfKind(v1::KIND_WALL), At(1)).ok());
  EXPECT_THAT(Names(), ElementsAre("20300101T000001.000Z-cpu.profd",
                                   "20300101T000001.000Z-wall.profd", "mine.profd"));
}

TEST_F(Directory, ACheckCreatesNothingAndAFailureSaysWhatToDo) {
  EXPECT_TRUE(DirectorySink::Check(path_).ok());
  EXPECT_FALSE(std::filesystem::exists(scratch_.PathOf("a")));
  scratch_.Write("a", "not a directory");
  for (const absl::Status& status :
       {DirectorySink::Check(path_), DirectorySink(path_, 1).Write(OfKind(v1::KIND_CPU), At(0))}) {
    EXPECT_THAT(status.ToString(), HasSubstr("Name another --profile-dir"));
  }
}

}  // namespace
}  // namespace profd::testing
