#include "export/formats/saved.h"

#include <gmock/gmock.h>

#include "export/formats/format.h"
#include "profile/testing/profile_maker.h"
#include "profile/view/view.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

std::string Save(const v1::Profile& profile) { return Export(profile, Format::kSaved, {}); }

std::string ErrorFor(const std::string& contents) {
  return std::string(ParseSaved(contents, "a.profd").status().message());
}

TEST(Saved, GivesEveryViewWhateverShapeItWasSavedWith) {
  v1::Shape narrow = ShapeWith(v1::Shape::NONE);
  narrow.set_managed_only(true);
  const v1::Profile base = ParseSaved(Save(WorkedExample().View(narrow)), "").value();
  for (const auto order : {v1::Shape::VM, v1::Shape::USER_VM, v1::Shape::NONE}) {
    EXPECT_EQ(BuildView(base, {}, ShapeWith(order))->DebugString(),
              WorkedExample().View(ShapeWith(order)).DebugString());
  }
}

TEST(Saved, ALargeProfileComesBackWhole) {
  ProfileMaker maker(v1::KIND_NATIVE_ALLOC);
  const v1::Profile large = maker.Add({.stack = {"a", "b"}, .count = 300'000, .bytes = 9}).View();
  const std::string saved = Save(large);
  EXPECT_LT(saved.size(), large.ByteSizeLong() / 3);
  EXPECT_TRUE(ParseSaved(saved, "")->samples().SerializeAsString() ==
              large.samples().SerializeAsString());
}

TEST(Saved, EveryPrefixIsReportedAsTruncated) {
  const std::string saved = Save(WorkedExample().View());
  for (size_t size = 0; size < saved.size(); ++size) {
    ASSERT_THAT(ErrorFor(saved.substr(0, size)), HasSubstr("a.profd is truncated")) << size;
  }
}

TEST(Saved, AChangedByteIsRefusedOrChangesNothing) {
  const std::string saved = Save(WorkedExample().View());
  const std::string original = ParseSaved(saved, "")->SerializeAsString();
  for (size_t at = 0; at < saved.size(); ++at) {
    std::string damaged = saved;
    damaged[at] ^= 0x10;
    const absl::StatusOr<v1::Profile> read = ParseSaved(damaged, "");
    ASSERT_TRUE(!read.ok() || read->SerializeAsString() == original) << at;
  }
}

TEST(Saved, OtherFilesAreToldApart) {
  std::string newer = Save(WorkedExample().View());
  newer[8] = 2;
  EXPECT_THAT(ErrorFor(newer), HasSubstr("newer profd: it has format version 2. Upgrade"));
  EXPECT_THAT(ErrorFor("main;work 3\n"), HasSubstr("not a saved profile"));
  v1::Profile wrong = WorkedExample().View();
  wrong.mutable_samples()->set_stack(0, 1000);
  EXPECT_THAT(ErrorFor(Save(wrong)), HasSubstr("is damaged"));
}

}  // namespace
}  // namespace profd::testing
