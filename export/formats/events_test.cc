// A profile whose unit is a count, in every view and format.

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <libdeflate.h>

#include <nlohmann/json.hpp>

#include "export/diff/diff_text.h"
#include "export/formats/format.h"
#include "export/formats/saved.h"
#include "export/report/annotate.h"
#include "export/report/callers.h"
#include "export/report/find_function.h"
#include "profile/testing/profile_maker.h"
#include "profile/view/view.h"
#include "proto/pprof.pb.h"

namespace profd::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// `touch` has fewer samples than `read`, and more events.
ProfileMaker Faults(const std::string& event = "page-faults") {
  return ProfileMaker(v1::KIND_EVENT, event)
      .Define("touch", {.function = "touch", .file = "/a.c", .line = 1})
      .Add({.stack = {"touch", "main"}, .events = 3000})
      .Add({.stack = {"read", "main"}, .count = 4, .events = 250});
}

// With no more of the profile than the format asks for.
std::string Written(Format format, const ProfileMaker& maker = Faults()) {
  v1::Shape shape = ShapeWith(v1::Shape::NONE);
  FitShape(format, v1::KIND_EVENT, {}, shape);
  return Export(maker.View(shape), format, {});
}

pprof::Profile ParsePprof(const std::string& zipped) {
  std::string bytes(1 << 16, '\0');
  size_t size = 0;
  libdeflate_decompressor* decompressor = libdeflate_alloc_decompressor();
  libdeflate_gzip_decompress(decompressor, zipped.data(), zipped.size(), bytes.data(), bytes.size(),
                             &size);
  libdeflate_free_decompressor(decompressor);
  pprof::Profile profile;
  EXPECT_TRUE(profile.ParseFromString(bytes.substr(0, size)));
  return profile;
}

TEST(Events, TheTextCountsThemAndNeverSpeaksOfTime) {
  const std::string text = Written(Format::kText);
  EXPECT_THAT(text, HasSubstr("page-faults profile of app, pid 100"));
  EXPECT_THAT(text,
              HasSubstr("Total    4,000 events\nSamples  5, one per 800 events on average\n"));
  EXPECT_THAT(text, HasSubstr("Lost     nothing\n"));
  EXPECT_THAT(text, HasSubstr("Self  Total  Events\n  75.0%  75.0%   3,000  touch"));
  EXPECT_THAT(text, HasSubstr("Total  Events   Self\n   100%   4,000         main\n"));
  EXPECT_THAT(text, Not(HasSubstr("time")));
  EXPECT_THAT(text, Not(HasSubstr("CPU")));
}

TEST(Events, TheTextSaysWhatIsExactLostOrMissing) {
  ProfileMaker maker(v1::KIND_EVENT, "cycles");
  EXPECT_THAT(Written(Format::kText, maker), HasSubstr("No sample of cycles was taken"));
  maker.Add({.stack = {"main"}, .count = 2});
  EXPECT_THAT(Written(Format::kText, maker), HasSubstr("2, one for every event"));
  maker.base().mutable_header()->mutable_losses()->set_ring_full(3);
  EXPECT_THAT(Written(Format::kText, maker), HasSubstr("3 samples dropped by the kernel"));
}

TEST(Events, WeighCallersAndLines) {
  const v1::Profile view = Faults().View();
  const std::string callers = ExportCallers(view, *FindFunction(view, "main"), {});
  EXPECT_THAT(callers, HasSubstr("100% of the profile: 4,000 events in 5 samples"));
  EXPECT_THAT(callers, HasSubstr("Share  Events  Samples\n  75.0%   3,000        1  touch"));
  const auto source = [](auto&&...) { return std::string("*page = 1;"); };
  const std::string lines = ExportAnnotation(view, *FindFunction(view, "touch"), source, {});
  EXPECT_THAT(lines, HasSubstr("75.0% of the profile: 3,000 events in 1 sample"));
  EXPECT_THAT(lines, HasSubstr("*page = 1;"));
}

TEST(Events, CompareOnlyWithTheSameEvent) {
  const auto compare = [](const ProfileMaker& after) {
    return Compare({"a", Faults().View()}, {"b", after.View()}, Scale::kAbsolute);
  };
  EXPECT_THAT(
      ExportDiffText(*compare(Faults().Add({.stack = {"new"}, .count = 400, .events = 10})), {}),
      HasSubstr("4,000 events before, 8,000 events after: +100.0%"));
  EXPECT_THAT(
      compare(Faults("cycles")).status().ToString(),
      HasSubstr("a is --kind=event --event=page-faults, and b is --kind=event --event=cycles"));
}

TEST(Events, AreTheTicksOfFoldedJsonAndTimeline) {
  EXPECT_EQ(Written(Format::kFolded), "main;touch 3000\nmain;read 1000\n");
  json document = json::parse(Written(Format::kJson));
  EXPECT_EQ(document["sampleType"].dump(), R"({"name":"page-faults","unit":"count"})");
  EXPECT_EQ(document["samplePeriod"], 0);
  EXPECT_EQ(document["sampleCount"], 4000);
  EXPECT_EQ(document["counters"]["samples"], 5);
  EXPECT_EQ(document["functions"][0]["exclusiveTicks"], 3000);
  json events = json::parse(Written(Format::kTimeline))["traceEvents"];
  ASSERT_EQ(events.size(), 5);
  EXPECT_EQ(events[0]["weight"], 3000);
  EXPECT_EQ(events[4]["weight"], 250);
}

TEST(Events, AreASampleTypeOfPprof) {
  const pprof::Profile profile = ParsePprof(Written(Format::kPprof));
  std::vector<std::string> rows;
  for (const pprof::ValueType& type : profile.sample_type()) {
    rows.push_back(profile.string_table(type.type()) + "/" + profile.string_table(type.unit()));
  }
  for (const pprof::Sample& sample : profile.sample()) {
    const uint64_t leaf = profile.location(sample.location_id(0) - 1).line(0).function_id();
    rows.push_back(absl::StrCat(profile.string_table(profile.function(leaf - 1).name()), " ",
                                sample.value(0), " ", sample.value(1)));
  }
  EXPECT_THAT(rows,
              ElementsAre("samples/count", "page-faults/count", "touch 1 3000", "read 4 1000"));
  EXPECT_EQ(profile.string_table(profile.default_sample_type()), "page-faults");
  EXPECT_EQ(profile.period(), 800);
}

TEST(Events, ReachTheViewers) {
  json track = json::parse(Written(Format::kSpeedscope))["profiles"][0];
  EXPECT_EQ(track["unit"], "none");
  EXPECT_EQ(track["weights"].dump(), "[3000,1000]");
  json devtools = json::parse(Written(Format::kDevTools))["cpu-profiler"];
  EXPECT_EQ(devtools["timeExtentMicros"], 4000);
  EXPECT_THAT(Written(Format::kHtml), HasSubstr("<td>75.0%</td><td>3,000</td>"));
}

TEST(Events, SurviveSaving) {
  const v1::Profile base = ParseSaved(Written(Format::kSaved), "").value();
  EXPECT_EQ(BuildView(base, {}, {})->DebugString(), Faults().View().DebugString());
}

}  // namespace
}  // namespace profd::testing
