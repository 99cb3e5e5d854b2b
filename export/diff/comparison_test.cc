#include "export/diff/comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "export/diff/diff_text.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::ProfileMaker;

Measure Ticks(uint64_t count) { return {count, count, static_cast<double>(count)}; }

Change ShareChange(uint64_t before, uint64_t of_before, uint64_t after, uint64_t of_after) {
  return ChangeOf({Ticks(before), Ticks(after)}, {Ticks(of_before), Ticks(of_after)},
                  Scale::kShare);
}

absl::StatusOr<Comparison> Compared(const ProfileMaker& before, const ProfileMaker& after,
                                    Scale scale = Scale::kShare) {
  return Compare({"a.profd", before.View()}, {"b.profd", after.View()}, scale);
}

std::string TextOf(const ProfileMaker& before, const ProfileMaker& after,
                   Scale scale = Scale::kShare) {
  return ExportDiffText(Compared(before, after, scale).value(), {});
}

TEST(Change, RunsOfOneProgramRarelyDiffer) {
  constexpr int kPairs = 5000;
  std::mt19937 random(1);
  for (const double share : {0.001, 0.02, 0.5, 0.99}) {
    for (const auto& [few, many] : {std::pair(100, 100), {100, 100'000}, {5000, 5000}}) {
      int alarms = 0;
      for (int pair = 0; pair < kPairs; ++pair) {
        const int before = std::binomial_distribution(few, share)(random);
        const int after = std::binomial_distribution(many, share)(random);
        alarms += ShareChange(before, few, after, many).is_noise() ? 0 : 1;
      }
      EXPECT_LT(alarms, kPairs * 6 / 1000) << share << " of " << few << " and " << many;
    }
  }
}

TEST(Change, TheSameDifferenceIsRealWithEnoughSamples) {
  EXPECT_TRUE(ShareChange(100, 1000, 120, 1000).is_noise());
  EXPECT_FALSE(ShareChange(1000, 10'000, 1200, 10'000).is_noise());
  EXPECT_NEAR(ShareChange(5000, 10'000, 5000, 10'000).noise, 3 * std::sqrt(0.5 / 10'000), 1e-5);
}

TEST(Comparison, MatchesFunctionsAcrossBuilds) {
  const auto build = [](const std::string& directory, uint32_t line, int in_server) {
    const std::string collected = "[Collected] [" + std::to_string(line) + ", ff)";
    return ProfileMaker()
        .Define("server", {.function = "init", .file = directory + "/server.c", .line = line})
        .Define("client", {.function = "init", .file = directory + "/client.c", .line = line})
        .Define("unnamed", {.function = collected, .kind = v1::Code::COLLECTED})
        .Add({.stack = {"server"}, .count = in_server})
        .Add({.stack = {"client"}, .count = 900 - in_server})
        .Add({.stack = {"unnamed"}, .count = 100});
  };
  EXPECT_THAT(TextOf(build("/old", 1, 200), build("/new", 2, 600)),
              AllOf(ContainsRegex("20.0% +60.0% +.40.0% [^\n]* grew +init +server.c"),
                    ContainsRegex("70.0% +30.0% +-40.0% [^\n]* shrank +init +client.c"),
                    ContainsRegex("10.0% +10.0% +0% [^\n]* same +.Collected.\n")));
}

TEST(Comparison, AFunctionWithoutASymbolMatchesOnlyWithinOneBuild) {
  const auto build = [](const char* id) {
    ProfileMaker maker;
    maker.Define("f", {.function = "libx.so+0x1a40", .kind = v1::Code::NATIVE})
        .Add({.stack = {"f"}, .count = 1000});
    maker.base().mutable_functions(0)->set_module("libx.so");
    maker.base().add_mappings()->set_build_id(id);
    maker.base().mutable_codes(0)->set_mapping(0);
    return maker;
  };
  EXPECT_THAT(TextOf(build("aa"), build("aa")), HasSubstr("No change is larger"));
  EXPECT_THAT(TextOf(build("aa"), build("bb")),
              AllOf(ContainsRegex("new +libx"), ContainsRegex("gone +libx")));
}

TEST(Comparison, ARenamedFileIsNoChange) {
  const auto build = [](const char* file) {
    return ProfileMaker()
        .Define("loader's", {.function = "_start", .file = "loader.c"})
        .Define("own", {.function = "_start", .file = file})
        .Add({.stack = {"loader's"}})
        .Add({.stack = {"own"}, .count = 1000});
  };
  EXPECT_TRUE(CheckGrowth(*Compared(build("old.c"), build("new.c")), 0).ok());
}

TEST(Comparison, WeighsSamplesByTheirPeriod) {
  const ProfileMaker before = ProfileMaker().Add({.stack = {"f"}, .count = 1000});
  const ProfileMaker after =
      ProfileMaker().Add({.stack = {"f"}, .count = 4000, .period_ns = 250'000});
  EXPECT_THAT(TextOf(before, after, Scale::kAbsolute),
              AllOf(HasSubstr("1 s before, 1 s after: 0%"), HasSubstr("No change is larger")));
}

TEST(Comparison, ExactAllocationsHaveNoNoiseAndBelongToTheirSite) {
  const auto heap = [](uint64_t bytes, double objects) {
    return ProfileMaker(v1::KIND_NATIVE_ALLOC)
        .Define("malloc", {.function = "malloc", .kind = v1::Code::NATIVE})
        .Add({.stack = {"malloc", "leak"}, .count = 10, .bytes = bytes, .objects = objects});
  };
  EXPECT_THAT(TextOf(heap(100, 1), heap(101, 1), Scale::kAbsolute),
              AllOf(ContainsRegex("1.0% +±0% +grew +leak"), Not(HasSubstr("malloc\n"))));
  EXPECT_THAT(TextOf(heap(100, 50), heap(101, 50), Scale::kAbsolute), ContainsRegex("noise +leak"));
}

TEST(Comparison, GrowthFailsOnlyAboveTheLimitAndTheNoise) {
  const auto spread = [](int scale, int each) {
    ProfileMaker maker;
    for (const char* leaf : {"a", "b", "c", "d"}) {
      maker.Add({.stack = {leaf, "caller\x1b"}, .count = each * scale});
    }
    return maker.Add({.stack = {"rest"}, .count = (100 - 4 * each) * scale});
  };
  const Comparison many = *Compared(spread(100, 5), spread(100, 8));
  EXPECT_THAT(CheckGrowth(many, 10).ToString(),
              HasSubstr("caller_, whose Total went from 20.0% to 32.0%"));
  EXPECT_THAT(CheckGrowth(many, 2).ToString(), AllOf(HasSubstr("5 functions"), HasSubstr("Self")));
  EXPECT_TRUE(CheckGrowth(many, 13).ok());
  EXPECT_TRUE(CheckGrowth(*Compared(spread(1, 5), spread(1, 8)), 2).ok());
  EXPECT_THAT(ExportDiffText(many, {}), Not(HasSubstr("\x1b")));
}

TEST(Comparison, RefusesWhatDoesNotCompare) {
  ProfileMaker live(v1::KIND_NATIVE_ALLOC);
  live.Add({.stack = {"f"}, .bytes = 1});
  ProfileMaker total = live;
  total.base().mutable_header()->mutable_allocations()->set_view(v1::Allocations::TOTAL);
  EXPECT_THAT(Compared(live, total).status().ToString(), ContainsRegex("alloc=live.*alloc=total"));
  EXPECT_THAT(Compared(testing::WorkedExample(), ProfileMaker()).status().ToString(),
              HasSubstr("b.profd has no samples"));
}

}  // namespace
}  // namespace profd
