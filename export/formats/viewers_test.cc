#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "export/formats/format.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::Pair;
using testing::ProfileMaker;
using testing::WorkedExample;
using Sums = std::map<std::string, uint64_t>;

json Parsed(const ProfileMaker& maker, Format format) {
  return json::parse(Export(maker.View(), format, {}));
}

Sums SpeedscopeStacks(const json& file, size_t track) {
  Sums sums;
  const json& profile = file["profiles"][track];
  for (size_t i = 0; i < profile["samples"].size(); ++i) {
    std::string stack;
    for (const size_t frame : profile["samples"][i]) {
      stack += file["shared"]["frames"][frame]["name"].get<std::string>() + ";";
    }
    sums[stack] += profile["weights"][i].get<uint64_t>();
  }
  return sums;
}

// In microseconds, with the user tag first.
Sums DevToolsStacks(const json& file) {
  Sums sums;
  const json& profile = file["cpu-profiler"];
  EXPECT_EQ(profile["sampleCount"], profile["traceEvents"].size());
  for (const json& event : profile["traceEvents"]) {
    std::string stack;
    for (std::string id = event["sf"]; id != "cpuProfileRoot";) {
      const json& frame = profile["stackFrames"].at(id);
      stack.insert(0, ";" + frame["name"].get<std::string>());
      id = frame["parent"];
    }
    sums[event["args"]["userTag"].get<std::string>() + stack] += profile["samplePeriod"].get<int>();
  }
  return sums;
}

TEST(Viewers, TheirExtensionsComeBeforePlainJson) {
  EXPECT_EQ(*FormatForPath("a.speedscope.json"), Format::kSpeedscope);
  EXPECT_EQ(*FormatForPath("a.devtools.json"), Format::kDevTools);
  EXPECT_EQ(*FormatForPath("a.json"), Format::kJson);
}

TEST(Speedscope, HasAllThreadsAndThenEach) {
  ProfileMaker maker = WorkedExample().Add(
      {.stack = {"other"}, .count = 2, .tid = 101, .thread = "worker", .period_ns = 5'000'000});
  maker.base().mutable_header()->mutable_losses()->set_ring_full(3);
  const json file = Parsed(maker, Format::kSpeedscope);
  EXPECT_THAT(
      SpeedscopeStacks(file, 0),
      ElementsAre(Pair("Managed;[Truncated];mid;leaf;", 1'000'000),
                  Pair("Managed;main;mid;leaf;", 2'000'000), Pair("Managed;other;", 10'000'000),
                  Pair("Runtime;alloc;main;mid;mid;gc;", 1'000'000)));
  EXPECT_EQ(file["profiles"][1]["name"], "worker (tid 101)");
  EXPECT_EQ(file["profiles"][2]["endValue"], 4'000'000);
  EXPECT_THAT(file["name"].get<std::string>(), ::testing::HasSubstr("lost: 3 samples"));
}

TEST(DevTools, GivesEachTickAnEvent) {
  const json file =
      Parsed(WorkedExample().Add({.stack = {"main"}, .period_ns = 1'500'000}), Format::kDevTools);
  EXPECT_THAT(DevToolsStacks(file),
              ElementsAre(Pair("Default;[Truncated];mid;leaf", 1000), Pair("Default;main", 1500),
                          Pair("req;main;mid;leaf", 2000), Pair("req;main;mid;mid;gc", 1000)));
  const json& events = file["cpu-profiler"]["traceEvents"];
  EXPECT_EQ(events.back()["ts"].get<int>() - events[0]["ts"].get<int>(), 5000);
}

TEST(Viewers, AllocationsWeighTheirBytes) {
  const ProfileMaker heap = ProfileMaker(v1::KIND_NATIVE_ALLOC)
                                .Add({.stack = {"large"}, .bytes = 3'000'000'000})
                                .Add({.stack = {"small"}, .count = 10, .bytes = 1'000'000});
  const json speedscope = Parsed(heap, Format::kSpeedscope);
  EXPECT_EQ(speedscope["profiles"][0]["unit"], "bytes");
  EXPECT_EQ(SpeedscopeStacks(speedscope, 0)["Managed;small;"], 10'000'000);
  const json devtools = Parsed(heap, Format::kDevTools);
  EXPECT_LT(devtools["cpu-profiler"]["sampleCount"], 25'000);
  EXPECT_NEAR(DevToolsStacks(devtools)["Default;small"], 10e6,
              devtools["cpu-profiler"]["samplePeriod"]);
}

TEST(Viewers, NamesStayText) {
  const ProfileMaker maker = ProfileMaker().Add({.stack = {"a;\"\\\n\x1b\xff"}});
  const std::string name = "a;\"\\\n\x1b\uFFFD";
  EXPECT_THAT(SpeedscopeStacks(Parsed(maker, Format::kSpeedscope), 0),
              ElementsAre(Pair("Managed;" + name + ";", 1'000'000)));
  EXPECT_THAT(DevToolsStacks(Parsed(maker, Format::kDevTools)),
              ElementsAre(Pair("Default;" + name, 1000)));
}

TEST(Viewers, AnEmptyProfileIsStillAFile) {
  EXPECT_THAT(SpeedscopeStacks(Parsed(ProfileMaker(), Format::kSpeedscope), 0), ElementsAre());
  EXPECT_THAT(DevToolsStacks(Parsed(ProfileMaker(), Format::kDevTools)), ElementsAre());
}

}  // namespace
}  // namespace profd
