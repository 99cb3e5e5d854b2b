#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "export/formats/format.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using testing::ProfileMaker;
using testing::ShapeWith;
using testing::WorkedExample;

constexpr const char* kHostileName = "a;b\n\"c\\\x1b[31m\xc2\x9b";

json Parsed(const v1::Profile& view, Format format) {
  return json::parse(Export(view, format, {}));
}

ProfileMaker TwoPeriods() {
  return ProfileMaker()
      .Add({.stack = {"slow"}, .count = 2, .period_ns = 1'500'000})
      .Add({.stack = {"fast"}, .count = 3, .period_ns = 1'000'000});
}

TEST(Format, ComesFromTheExtension) {
  EXPECT_EQ(*FormatForPath("a.b/profile"), Format::kText);
  EXPECT_EQ(*FormatForPath("out.TXT"), Format::kText);
  EXPECT_EQ(*FormatForPath("out.1.folded"), Format::kFolded);
  EXPECT_EQ(*FormatForPath("out.json"), Format::kJson);
  EXPECT_EQ(*FormatForPath("out.timeline.json"), Format::kTimeline);
  EXPECT_THAT(FormatForPath("out.svg").status().ToString(), HasSubstr(".txt, .folded, .json"));
  EXPECT_THAT(FormatNamed("xml").status().ToString(), HasSubstr("text, folded, json"));
}

TEST(Format, NeedsNoTrieBeyondThoseItNames) {
  for (const Format format : {Format::kText, Format::kFolded, Format::kJson, Format::kTimeline}) {
    for (const auto by : {ExportOptions::By::kFunction, ExportOptions::By::kCode}) {
      const ExportOptions options{.tree = ExportOptions::Tree::kExclusive, .by = by};
      v1::Shape shape;
      FitShape(format, v1::KIND_CPU, options, shape);
      EXPECT_EQ(Export(WorkedExample().View(shape), format, options),
                Export(WorkedExample().View(), format, options));
    }
  }
}

TEST(Folded, LeadsWithTagsAndTruncation) {
  EXPECT_EQ(Export(WorkedExample().View(ShapeWith(v1::Shape::USER_VM)), Format::kFolded, {}),
            "req;Managed;main;mid;leaf 2\n"
            "req;Runtime;alloc;main;mid;mid;gc 1\n"
            "Default;Managed;[Truncated];mid;leaf 1\n");
}

TEST(Folded, HasOneLineForEachDistinctText) {
  const v1::Profile view = ProfileMaker()
                               .Define("a", {.function = "init", .file = "a.c"})
                               .Define("b", {.function = "init", .file = "b.c"})
                               .Add({.stack = {"x;y", "a"}, .count = 2})
                               .Add({.stack = {"x_y", "b"}})
                               .Add({.stack = {"b"}, .count = 4})
                               .View(ShapeWith(v1::Shape::NONE));
  EXPECT_EQ(Export(view, Format::kFolded, {}), "init 4\ninit;x_y 3\n");
}

TEST(Folded, ExpandsInlinesOnlyByFunction) {
  const v1::Profile view = ProfileMaker()
                               .Define("f", {.function = "outer", .inlined = {"inner"}})
                               .Add({.stack = {"f"}})
                               .View();
  EXPECT_EQ(Export(view, Format::kFolded, {}), "Managed;outer;inner 1\n");
  EXPECT_EQ(Export(view, Format::kFolded, {.by = ExportOptions::By::kCode}), "Managed;outer 1\n");
}

TEST(Folded, IsProportionalToTime) {
  EXPECT_EQ(Export(TwoPeriods().View(), Format::kFolded, {}), "Managed;slow 6\nManaged;fast 6\n");
}

TEST(Formats, KeepANameAsText) {
  const v1::Profile view =
      ProfileMaker().Add({.stack = {kHostileName}, .vm_tag = kHostileName}).View();
  EXPECT_EQ(Export(view, Format::kFolded, {}), "a_b_\"c\\_[31m_;a_b_\"c\\_[31m_ 1\n");
  EXPECT_EQ(Parsed(view, Format::kJson)["functions"][0]["function"]["name"], kHostileName);
  EXPECT_EQ(Parsed(view, Format::kTimeline)["traceEvents"][0]["args"]["vmTag"], kHostileName);
  for (const Format format : {Format::kText, Format::kJson, Format::kTimeline}) {
    EXPECT_EQ(Export(view, format, {}).find_first_of("\x1b\x9b"), std::string::npos);
  }
}

TEST(Formats, AnEmptyProfileIsValidAndSaysWhy) {
  const v1::Profile view = ProfileMaker().View();
  EXPECT_EQ(Export(view, Format::kFolded, {}), "");
  EXPECT_THAT(Export(view, Format::kText, {}), HasSubstr("No sample was taken"));
  EXPECT_EQ(Parsed(view, Format::kJson)["inclusiveCodeTrie"].dump(), "[0,0,0,0,0]");
  EXPECT_EQ(Parsed(view, Format::kJson)["notes"].size(), 1);
  EXPECT_EQ(Parsed(view, Format::kTimeline)["traceEvents"].size(), 0);
}

TEST(Json, HasTheHeaderAndTables) {
  json document = Parsed(WorkedExample().View(), Format::kJson);
  EXPECT_EQ(document["type"], "_CpuProfile");
  EXPECT_EQ(document["samplePeriod"].dump(), "1000");
  EXPECT_EQ(document["stackDepth"], 512);
  EXPECT_EQ(document["sampleCount"], 4);
  EXPECT_EQ(document["timeSpan"], 0.004);
  EXPECT_EQ(document["timeOriginMicros"], 5'000'000);
  EXPECT_EQ(document["timeExtentMicros"], 4000);
  EXPECT_EQ(document["pid"], 100);
  EXPECT_EQ(document["counters"]["copyLimit"], 1);
  EXPECT_EQ(document["codes"][1], json::parse(R"({
      "kind": "Dart", "inclusiveTicks": 4, "exclusiveTicks": 0,
      "callers": [0, 3, 1, 1], "callees": [2, 3, 1, 1, 3, 1], "ticks": ["140001", 0, 4],
      "code": {"type": "@Code", "kind": "Dart", "name": "mid", "_optimized": false,
               "start": "140000", "end": "150000", "dead": false}})"));
  EXPECT_EQ(document["functions"][2], json::parse(R"({
      "kind": "Dart", "inclusiveTicks": 3, "exclusiveTicks": 3,
      "callers": [1, 3], "callees": [], "codes": [2], "lines": [],
      "function": {"type": "@Function", "name": "leaf", "_kind": "Dart"}})"));
}

TEST(Json, TriesHaveTheirTwoLayouts) {
  json document = Parsed(ProfileMaker()
                             .Define("f0", {.function = "f"})
                             .Define("f1", {.function = "f", .version = 1})
                             .Add({.stack = {"f0"}})
                             .Add({.stack = {"f1"}, .count = 2})
                             .View(ShapeWith(v1::Shape::NONE)),
                         Format::kJson);
  EXPECT_EQ(document["inclusiveCodeTrie"].dump(), "[2,3,2,0,0,1,2,0,0,0,0,1,0,0,0]");
  EXPECT_EQ(document["exclusiveFunctionTrie"].dump(), "[1,3,0,0,1,2,3,1,0,3,0,0,2,1,2,0,1,0]");
  EXPECT_EQ(document["functions"][0]["codes"].dump(), "[0,1]");
}

TEST(Json, LeavesOutWhatTheShapeHides) {
  v1::Shape shape;
  shape.set_managed_only(true);
  shape.set_transitions(true);
  json document = Parsed(ProfileMaker()
                             .Define("start", {.function = "start", .kind = v1::Code::NATIVE})
                             .Define("f", {.function = "f", .inlined = {"g"}})
                             .Add({.stack = {"f", "start"}})
                             .View(shape),
                         Format::kJson);
  std::string names;
  for (json& code : document["codes"]) names += code["code"]["name"].get<std::string>() + ",";
  EXPECT_EQ(names, "f,Root,[Unoptimized Code],[Inline Start],[Inline End],Managed,");
  EXPECT_EQ(document["inclusiveCodeTrie"].dump(), "[1,1,1,0,0,5,1,1,0,0,2,1,1,0,0,0,1,0,0,0]");
}

TEST(Json, TicksTimesThePeriodAreTime) {
  json document = Parsed(TwoPeriods().View(), Format::kJson);
  EXPECT_EQ(document["samplePeriod"], 500);
  EXPECT_EQ(document["sampleCount"], 12);
  EXPECT_EQ(document["counters"]["samples"], 5);
  EXPECT_EQ(document["functions"][0]["exclusiveTicks"], 6);
  EXPECT_EQ(document["functions"][1]["exclusiveTicks"], 6);
  json events = Parsed(TwoPeriods().View(), Format::kTimeline)["traceEvents"];
  EXPECT_EQ(events[0]["weight"], 3);
  EXPECT_EQ(events[4]["weight"], 2);
}

TEST(Timeline, EachEventLeadsToItsStack) {
  const v1::Profile view = WorkedExample().View();
  json document = Parsed(view, Format::kTimeline);
  EXPECT_EQ(document["type"], "_CpuProfileTimeline");
  EXPECT_EQ(document["stackFrames"].size(), view.inclusive_function_trie().index_size());
  std::string stacks;
  for (json& event : document["traceEvents"]) {
    for (json id = event["sf"]; !id.is_null();) {
      json& frame = document["stackFrames"].at(id.get<std::string>());
      id = frame["parent"];
      stacks += frame["name"].get<std::string>() + (id.is_null() ? "\n" : " ");
    }
  }
  EXPECT_EQ(stacks,
            "leaf mid main Managed Root\n"
            "leaf mid main Managed Root\n"
            "gc mid mid main alloc Runtime Root\n"
            "leaf mid [Truncated] Managed Root\n");
  document["traceEvents"][1].erase("sf");
  EXPECT_EQ(document["traceEvents"][1], json::parse(R"({
      "ph": "P", "name": "", "pid": 100, "tid": 100, "ts": 5001000, "cat": "Dart",
      "args": {"vmTag": "Managed", "userTag": "req"}})"));
}

}  // namespace
}  // namespace profd
