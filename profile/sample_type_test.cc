#include "profile/sample_type.h"

#include <gmock/gmock.h>

#include "profile/chunks.h"
#include "profile/testing/profile_maker.h"
#include "profile/validate.h"
#include "profile/view/view.h"
#include "proto/service.pb.h"

namespace profd::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Spelt(const v1::SampleType& type) { return type.name() + "/" + type.unit(); }

std::string TypeOfView(const v1::Profile& base) {
  return Spelt(BuildView(base, {}, {})->header().sample_type());
}

ProfileMaker Faults() {
  return ProfileMaker(v1::KIND_EVENT)
      .Add({.stack = {"a"}, .tid = 1, .events = 10})
      .Add({.stack = {"b"}, .tid = 2, .events = 200})
      .Add({.stack = {"c"}, .tid = 1, .events = 3000});
}

TEST(SampleType, FollowsFromTheKindWhereTheHeaderLacksIt) {
  for (const auto& [kind, type] : {std::pair{v1::KIND_CPU, "cpu/nanoseconds"},
                                   {v1::KIND_WALL, "wall/nanoseconds"},
                                   {v1::KIND_OFF_CPU, "off_cpu/nanoseconds"},
                                   {v1::KIND_NATIVE_ALLOC, "inuse_space/bytes"},
                                   {v1::KIND_CLASS_ALLOC, "alloc_space/bytes"},
                                   {v1::KIND_EVENT, "page-faults/count"}}) {
    EXPECT_EQ(Spelt(SampleTypeOf(ProfileMaker(kind).base().header())), type);
    EXPECT_EQ(TypeOfView(ProfileMaker(kind).base()), type);
  }
}

TEST(SampleType, ChangesWithTheKindAndTheView) {
  v1::Profile wall = ProfileMaker(v1::KIND_WALL).View();
  wall.mutable_header()->set_kind(v1::KIND_OFF_CPU);
  EXPECT_EQ(TypeOfView(wall), "off_cpu/nanoseconds");
  v1::Profile heap = ProfileMaker(v1::KIND_NATIVE_ALLOC).View();
  heap.mutable_header()->mutable_allocations()->set_view(v1::Allocations::TOTAL);
  EXPECT_EQ(TypeOfView(heap), "alloc_space/bytes");
}

TEST(SampleType, CountsSurviveFiltersAndChunks) {
  v1::Filter filter;
  filter.add_threads("1");
  v1::Profile merged;
  SplitProfileForWire(Faults().View({}, filter), 100, [&](v1::Profile&& part) {
    return merged.MergeFromString(part.SerializeAsString());
  });
  EXPECT_TRUE(ValidateView(merged).ok());
  EXPECT_THAT(merged.samples().count(), ElementsAre(10, 3000));
  EXPECT_EQ(merged.header().total_weight(), 3010);
  EXPECT_EQ(merged.header().period_ns(), 0);
  EXPECT_EQ(Spelt(merged.header().sample_type()), "page-faults/count");
}

TEST(SampleType, AMalformedOneIsRefused) {
  const std::vector<void (*)(v1::Profile&)> damages = {
      [](v1::Profile& it) { it.mutable_header()->clear_sample_type(); },
      [](v1::Profile& it) { it.mutable_header()->mutable_sample_type()->set_unit("bytes"); },
      [](v1::Profile& it) { it.mutable_header()->mutable_sample_type()->set_name(""); },
      [](v1::Profile& it) { it.mutable_header()->mutable_sample_type()->set_name("a\x1b[2J"); },
      [](v1::Profile& it) {
        it.mutable_header()->mutable_sample_type()->mutable_name()->resize(65, 'a');
      },
      [](v1::Profile& it) { it.mutable_header()->set_kind(v1::KIND_CPU); },
      [](v1::Profile& it) { it.mutable_samples()->mutable_count()->RemoveLast(); },
      [](v1::Profile& it) { it.mutable_samples()->set_count(0, UINT64_MAX); },
  };
  for (size_t i = 0; i < damages.size(); ++i) {
    v1::Profile profile = Faults().base();
    damages[i](profile);
    EXPECT_TRUE(absl::IsInvalidArgument(ValidateBase(profile))) << i;
  }
}

TEST(SampleType, ARequestMustFitItsKind) {
  v1::FetchRequest request;
  const auto error = [&] { return CheckFitsKind(request).ToString(); };
  EXPECT_EQ(error(), "OK");
  request.set_event("cycles");
  EXPECT_THAT(error(), HasSubstr("Set kind to KIND_EVENT"));
  request.set_kind(v1::KIND_EVENT);
  EXPECT_EQ(error(), "OK");
  request.set_event("cycels");
  EXPECT_THAT(error(), HasSubstr("no event 'cycels'. Set event to page-faults, "));
  request.clear_event();
  EXPECT_THAT(error(), HasSubstr("needs an event"));
  request.mutable_filter()->add_classes("Pair");
  EXPECT_THAT(error(), HasSubstr("Set kind to KIND_CLASS_ALLOC"));
  request.set_alloc(v1::Allocations::TOTAL);
  EXPECT_THAT(error(), HasSubstr("Set kind to KIND_NATIVE_ALLOC"));
  request.set_kind(v1::KIND_CLASS_ALLOC);
  EXPECT_EQ(error(), "OK");
  request.set_kind(static_cast<v1::Kind>(99));
  EXPECT_EQ(error(), "UNIMPLEMENTED: this daemon has no kind 99. Upgrade it");
}

}  // namespace
}  // namespace profd::testing
