#include "profile/view/view.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "profile/testing/profile_maker.h"
#include "profile/validate.h"

namespace profd {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::ProfileMaker;
using testing::ShapeWith;
using testing::WorkedExample;

// "a 2 > b 2 {c 1, d 1}".
template <typename Table>
std::string Draw(const v1::Trie& trie, const Table& table, int& row) {
  const int node = row++;
  std::string text = table[trie.index(node)].name() + " " + std::to_string(trie.count(node));
  const uint32_t children = trie.child_count(node);
  if (children == 1) return text + " > " + Draw(trie, table, row);
  for (uint32_t i = 0; i < children; ++i) text += (i == 0 ? " {" : ", ") + Draw(trie, table, row);
  return children == 0 ? text : text + "}";
}

template <typename Table>
std::string Draw(const v1::Trie& trie, const Table& table) {
  int row = 0;
  return Draw(trie, table, row);
}

std::string Inclusive(const v1::Profile& view) {
  return Draw(view.inclusive_function_trie(), view.functions());
}

std::string Exclusive(const v1::Profile& view) {
  return Draw(view.exclusive_function_trie(), view.functions());
}

// "name exclusive inclusive" of each entry that has ticks.
template <typename Table>
std::vector<std::string> TicksOf(const Table& table) {
  std::vector<std::string> rows;
  for (const auto& entry : table) {
    if (entry.ticks().inclusive() == 0) continue;
    rows.push_back(entry.name() + " " + std::to_string(entry.ticks().exclusive()) + " " +
                   std::to_string(entry.ticks().inclusive()));
  }
  return rows;
}

TEST(WorkedExample, InclusiveTries) {
  const v1::Profile view = WorkedExample().View(ShapeWith(v1::Shape::USER_VM));
  const std::string expected =
      "Root 4 {req 3 {Managed 2 > main 2 > mid 2 > leaf 2, "
      "Runtime 1 > alloc 1 > main 1 > mid 1 > mid 1 > gc 1}, "
      "Default 1 > Managed 1 > [Truncated] 1 > mid 1 > leaf 1}";
  EXPECT_EQ(Inclusive(view), expected);
  EXPECT_EQ(Draw(view.inclusive_code_trie(), view.codes()), expected);
}

TEST(WorkedExample, ExclusiveTries) {
  const v1::Profile view = WorkedExample().View(ShapeWith(v1::Shape::NONE));
  const std::string expected =
      "Root 4 {leaf 3 > mid 3 {main 2, [Truncated] 1}, gc 1 > mid 1 > mid 1 > main 1}";
  EXPECT_EQ(Exclusive(view), expected);
  EXPECT_EQ(Draw(view.exclusive_code_trie(), view.codes()), expected);
}

TEST(WorkedExample, TablesAndHeader) {
  const v1::Profile view = WorkedExample().View();
  const auto expected = ElementsAre("main 0 3", "mid 0 4", "leaf 3 3", "gc 1 1", "[Truncated] 0 1");
  EXPECT_THAT(TicksOf(view.functions()), expected);
  EXPECT_THAT(TicksOf(view.codes()), expected);
  EXPECT_EQ(view.header().sample_count(), 4);
  EXPECT_EQ(view.header().total_weight(), 4'000'000);
  ASSERT_EQ(view.header().walk_ends_size(), 2);
  EXPECT_EQ(view.header().walk_ends(0).samples(), 3);
  EXPECT_EQ(view.header().walk_ends(1).reason(), v1::WALK_END_COPY_LIMIT);
}

ProfileMaker MixedCode() {
  return ProfileMaker()
      .Define("start", {.function = "start", .kind = v1::Code::NATIVE})
      .Define("copy", {.function = "copy", .kind = v1::Code::NATIVE})
      .Define("glue", {.function = "glue", .tier = v1::Code::STUB, .invisible = true})
      .Define("slow", {.function = "slow", .tier = v1::Code::UNOPTIMIZED})
      .Define("fast", {.function = "fast", .inlined = {"b", "a"}, .tier = v1::Code::OPTIMIZED});
}

TEST(View, TransitionsPrecedeInclusiveFramesAndFollowExclusiveOnes) {
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  shape.set_transitions(true);
  const v1::Profile view =
      MixedCode().Add({.stack = {"fast", "slow", "slow", "start"}}).View(shape);
  EXPECT_EQ(Inclusive(view),
            "Root 1 > [Native Code] 1 > start 1 > [Unoptimized Code] 1 > slow 1 > slow 1 > "
            "[Optimized Code] 1 > fast 1 > [Inline Start] 1 > a 1 > b 1 > [Inline End] 1");
  EXPECT_EQ(
      Exclusive(view),
      "Root 1 > [Inline End] 1 > b 1 > a 1 > [Inline Start] 1 > fast 1 > [Optimized Code] 1 > "
      "slow 1 > [Unoptimized Code] 1 > slow 1 > start 1 > [Native Code] 1");
  EXPECT_EQ(Draw(view.exclusive_code_trie(), view.codes()),
            "Root 1 > fast 1 > [Optimized Code] 1 > slow 1 > [Unoptimized Code] 1 > slow 1 > "
            "start 1 > [Native Code] 1");
}

TEST(View, AnExitFrameStandsInForADroppedLeaf) {
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  shape.set_managed_only(true);
  const v1::Profile view = MixedCode()
                               .Add({.stack = {"copy", "slow", "start"},
                                     .count = 3,
                                     .vm_tag = "Native",
                                     .vm_entry = "io"})
                               .Add({.stack = {"glue", "slow", "start"}, .count = 2})
                               .Add({.stack = {"start"}, .vm_tag = "Kernel"})
                               .View(shape);
  EXPECT_EQ(Inclusive(view), "Root 6 {slow 5 > io 3, Kernel 1}");
  EXPECT_EQ(Exclusive(view), "Root 6 {io 3 > slow 3, slow 2, Kernel 1}");
  EXPECT_THAT(TicksOf(view.functions()), ElementsAre("slow 2 5", "io 3 3", "Kernel 1 1"));
  for (const v1::Function& function : view.functions()) EXPECT_EQ(function.callees_size(), 0);
}

TEST(View, ARuntimeMayNameTheManagedTagAfterItself) {
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  shape.set_managed_only(true);
  ProfileMaker maker;
  maker.Define("helper", {.function = "helper", .kind = v1::Code::NATIVE})
      .Add({.stack = {"helper", "f"}, .vm_tag = "Toy"});
  EXPECT_EQ(Inclusive(maker.View(shape)), "Root 1 > f 1 > Toy 1");
  maker.base().mutable_processes(0)->set_runtime("toy");
  EXPECT_EQ(Inclusive(maker.View(shape)), "Root 1 > f 1");
}

TEST(View, InlinedFunctionsAreLeftOutOnRequest) {
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  shape.set_no_inline(true);
  const v1::Profile view = MixedCode().Add({.stack = {"fast", "start"}}).View(shape);
  EXPECT_EQ(Inclusive(view), "Root 1 > start 1 > fast 1");
  EXPECT_THAT(TicksOf(view.functions()), ::testing::UnorderedElementsAre("fast 1 1", "start 0 1"));
}

TEST(View, InvisibleFramesShowOnRequest) {
  const ProfileMaker maker = MixedCode().Add({.stack = {"slow", "glue", "start"}});
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  EXPECT_EQ(Inclusive(maker.View(shape)), "Root 1 > start 1 > slow 1");
  shape.set_show_invisible(true);
  EXPECT_EQ(Inclusive(maker.View(shape)), "Root 1 > start 1 > glue 1 > slow 1");
}

TEST(View, WeightOrdersChildrenWhenThePeriodChanged) {
  const v1::Profile view = ProfileMaker()
                               .Add({.stack = {"often"}, .count = 5, .period_ns = 100'000})
                               .Add({.stack = {"long"}, .count = 2})
                               .View(ShapeWith(v1::Shape::NONE));
  EXPECT_EQ(Inclusive(view), "Root 7 {long 2, often 5}");
  EXPECT_EQ(view.header().total_weight(), 2'500'000);
  EXPECT_EQ(view.header().period_ns(), 100'000);
}

TEST(View, AUserTagCannotForgeAMarker) {
  const v1::Profile view = ProfileMaker()
                               .Add({.stack = {"f"}, .user_tag = "[Truncated]"})
                               .Add({.stack = {"f"}, .end = v1::WALK_END_NO_RULE})
                               .View(ShapeWith(v1::Shape::USER));
  std::vector<uint32_t> named;
  for (const uint32_t index : view.inclusive_function_trie().index()) {
    if (view.functions(index).name() == "[Truncated]") named.push_back(index);
  }
  ASSERT_EQ(named.size(), 2);
  EXPECT_NE(named[0], named[1]);
}

TEST(View, BuildsOnlyTheTriesAskedFor) {
  v1::Shape shape;
  shape.add_tries(v1::Shape::EXCLUSIVE_CODE);
  const v1::Profile view = BuildView(WorkedExample().View(), {}, shape).value();
  EXPECT_TRUE(view.has_exclusive_code_trie());
  EXPECT_FALSE(view.has_inclusive_code_trie() || view.has_inclusive_function_trie() ||
               view.has_exclusive_function_trie());
}

absl::StatusOr<v1::Profile> Filtered(const std::function<void(v1::Filter&)>& set) {
  v1::Filter filter;
  set(filter);
  return BuildView(WorkedExample().base(), filter, {});
}

std::string NotFound(const std::function<void(v1::Filter&)>& set) {
  const absl::Status status = Filtered(set).status();
  EXPECT_TRUE(absl::IsNotFound(status)) << status;
  return std::string(status.message());
}

TEST(Filter, UnknownNamesListNearMatches) {
  EXPECT_EQ(NotFound([](auto& f) { f.add_vm_tags("manged"); }),
            "no sample in the window has the VM tag 'manged'. Did you mean 'Managed'?");
  EXPECT_THAT(NotFound([](auto& f) { f.add_vm_tags("aloc"); }), HasSubstr("mean 'alloc'"));
  EXPECT_THAT(NotFound([](auto& f) { f.add_user_tags("zzz"); }), HasSubstr("'req', 'Default'"));
  EXPECT_THAT(NotFound([](auto& f) { f.add_tasks("sweper"); }), HasSubstr("mean 'sweeper'?"));
  EXPECT_THAT(NotFound([](auto& f) { f.add_threads("mian"); }), HasSubstr("mean 'main'?"));
  EXPECT_THAT(NotFound([](auto& f) { f.add_threads("7"); }), HasSubstr("only '100'"));
  EXPECT_THAT(NotFound([](auto& f) { f.add_pids(101); }), HasSubstr("'100'"));
}

TEST(Filter, AnUnknownClassListsNearMatches) {
  v1::Filter filter;
  filter.add_classes("pair");
  ProfileMaker maker(v1::KIND_CLASS_ALLOC);
  maker.Add({.stack = {"f"}, .bytes = 16, .class_name = "Pair"});
  EXPECT_THAT(BuildView(maker.base(), filter, {}).status().ToString(), HasSubstr("mean 'Pair'?"));
}

TEST(Filter, AStandardTagWithoutSamplesIsEmptyAndSaysWhy) {
  const v1::Profile view = Filtered([](auto& f) { f.add_vm_tags("GCOldSpace"); }).value();
  EXPECT_EQ(Inclusive(view), "Root 0");
  EXPECT_THAT(view.header().notes(), ElementsAre(HasSubstr("4 samples, and --vm-tag=GCOldSpace")));
  EXPECT_EQ(view.processes_size(), 1);
  EXPECT_EQ(view.locations_size(), 0);
  EXPECT_TRUE(ValidateView(view).ok());
  EXPECT_EQ(BuildView(view, {}, {})->header().notes_size(), 1);
}

TEST(Filter, AnEmptyStoreKnowsNoNameToReject) {
  v1::Filter filter;
  filter.add_user_tags("req");
  const v1::Profile view = BuildView({}, filter, {}).value();
  EXPECT_THAT(view.header().notes(), ElementsAre(HasSubstr("No sample was taken")));
  EXPECT_TRUE(ValidateView(view).ok());
}

TEST(Filter, TheWindowIsHalfOpenAndCutsTheHeader) {
  constexpr uint64_t kStart = ProfileMaker::kStartNs;
  const v1::Profile view = Filtered([](auto& f) {
                             f.set_from_ns(kStart + 1'000'000);
                             f.set_to_ns(kStart + 3'000'000);
                           }).value();
  EXPECT_THAT(view.samples().time_ns(), ElementsAre(kStart + 1'000'000, kStart + 2'000'000));
  EXPECT_EQ(view.header().start_ns(), kStart + 1'000'000);
  EXPECT_EQ(view.header().end_ns(), kStart + 3'000'000);

  const v1::Header before = Filtered([](auto& f) { f.set_to_ns(1); })->header();
  EXPECT_EQ(before.start_ns(), before.end_ns());
  EXPECT_THAT(before.notes(), ElementsAre(HasSubstr("4 samples outside")));
}

TEST(Filter, OnlyTheWindowNarrowsLostTags) {
  const ProfileMaker maker = ProfileMaker()
                                 .Add({.stack = {"f"}, .vm_tag = "[Unknown Tag]"})
                                 .Add({.stack = {"f"}, .count = 2, .user_tag = "[Unknown Tag]"})
                                 .Add({.stack = {"f"}, .user_tag = "req"});
  v1::Filter filter;
  filter.add_user_tags("req");
  const v1::Profile view = maker.View({}, filter);
  EXPECT_EQ(view.header().losses().unknown_tags(), 3);
  EXPECT_EQ(BuildView(view, {}, {})->header().losses().unknown_tags(), 3);
  filter.set_from_ns(ProfileMaker::kStartNs + 1);
  EXPECT_EQ(maker.View({}, filter).header().losses().unknown_tags(), 2);
}

using Damage = std::function<void(v1::Profile&)>;

TEST(Validate, RejectsEveryBadIndexOfABase) {
  const std::vector<Damage> damages = {
      [](auto& p) { p.mutable_threads(0)->set_process(9); },
      [](auto& p) { p.add_mappings()->set_process(9); },
      [](auto& p) { p.mutable_contexts(0)->set_thread(9); },
      [](auto& p) { p.mutable_contexts(0)->set_period_ns(0); },
      [](auto& p) { p.mutable_functions(0)->set_file(9); },
      [](auto& p) { p.mutable_functions(0)->set_kind(v1::Function::TAG); },
      [](auto& p) { p.mutable_codes(0)->set_function(99); },
      [](auto& p) { p.mutable_codes(0)->set_process(9); },
      [](auto& p) { p.mutable_codes(0)->set_mapping(0); },
      [](auto& p) { p.mutable_codes(0)->set_kind(v1::Code::TAG); },
      [](auto& p) { p.mutable_locations(0)->set_code(UINT32_MAX); },
      [](auto& p) { p.mutable_locations(0)->clear_frames(); },
      [](auto& p) { p.mutable_locations(0)->mutable_frames(0)->set_function(99); },
      [](auto& p) { p.mutable_locations(0)->mutable_frames(0)->set_file(9); },
      [](auto& p) { p.mutable_stacks()->set_callers(1, 2); },
      [](auto& p) { p.mutable_stacks()->set_location(0, 99); },
      [](auto& p) { p.mutable_stacks()->add_callers(0); },
      [](auto& p) { p.mutable_samples()->set_stack(0, 0); },
      [](auto& p) { p.mutable_samples()->set_stack(0, 99); },
      [](auto& p) { p.mutable_samples()->set_context(0, 99); },
      [](auto& p) { p.mutable_samples()->add_time_ns(1); },
      [](auto& p) { p.mutable_samples()->add_bytes(1); },
      [](auto& p) { p.mutable_header()->set_kind(v1::KIND_NATIVE_ALLOC); },
  };
  for (size_t i = 0; i < damages.size(); ++i) {
    v1::Profile base = WorkedExample().base();
    damages[i](base);
    EXPECT_TRUE(absl::IsInvalidArgument(BuildView(base, {}, {}).status())) << i;
  }
  const v1::Shape unknown = ShapeWith(static_cast<v1::Shape::TagOrder>(9));
  EXPECT_TRUE(absl::IsInvalidArgument(BuildView({}, {}, unknown).status()));
}

TEST(Validate, RejectsBrokenTablesAndTries) {
  const std::vector<Damage> damages = {
      [](auto& p) { p.mutable_functions(0)->add_codes(99); },
      [](auto& p) { p.mutable_functions(0)->add_lines()->set_file(9); },
      [](auto& p) { p.mutable_codes(0)->add_callers()->set_index(99); },
      [](auto& p) { p.mutable_inclusive_code_trie()->set_index(1, 99); },
      [](auto& p) { p.mutable_exclusive_code_trie()->set_child_count(0, 0); },
      [](auto& p) { p.mutable_exclusive_code_trie()->set_child_count(0, UINT32_MAX); },
      [](auto& p) { p.mutable_inclusive_function_trie()->set_code_count(0, 2); },
      [](auto& p) { p.mutable_exclusive_function_trie()->add_weight(1); },
  };
  for (size_t i = 0; i < damages.size(); ++i) {
    v1::Profile view = WorkedExample().View();
    ASSERT_TRUE(ValidateView(view).ok());
    damages[i](view);
    EXPECT_FALSE(ValidateView(view).ok()) << i;
  }
}

}  // namespace
}  // namespace profd
