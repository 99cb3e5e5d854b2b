#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "export/formats/format.h"
#include "export/frames/allocation_sites.h"
#include "export/frames/frame_tree.h"
#include "export/report/callers.h"
#include "export/report/find_function.h"
#include "profile/testing/profile_maker.h"

namespace profd {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::ProfileMaker;

constexpr const char* kPushBack = "std::vector<int>::push_back(int const&)";

ProfileMaker Heap() {
  ProfileMaker maker(v1::KIND_NATIVE_ALLOC);
  for (const char* name : {"operator new(unsigned long)", "zmalloc", "leaky_malloc", "main"}) {
    maker.Define(name, {.function = name, .kind = v1::Code::NATIVE});
  }
  maker.Define("malloc",
               {.function = "malloc", .inlined = {"fast_path"}, .kind = v1::Code::NATIVE});
  maker.Define("keep:7",
               {.function = "keep", .kind = v1::Code::NATIVE, .file = "/a.cc", .line = 7});
  return maker.Define("keep:9", {.function = "keep",
                                 .inlined = {kPushBack},
                                 .kind = v1::Code::NATIVE,
                                 .file = "/a.cc",
                                 .line = 9});
}

std::vector<std::string> SitesOf(const v1::Profile& view) {
  std::vector<std::string> sites;
  for (const AllocationSite& site : FindAllocationSites(view)) {
    sites.push_back(view.functions(site.function).name() + ":" + std::to_string(site.line) +
                    (site.KeepsGrowing() ? " grows" : ""));
  }
  return sites;
}

TEST(Sites, AreTheNearestCallersOutsideTheAllocator) {
  const v1::Profile view =
      Heap()
          .Add({.stack = {"malloc", "operator new(unsigned long)", "keep:9", "main"}, .bytes = 40})
          .Add({.stack = {"malloc", "zmalloc", "keep:7", "main"}, .bytes = 30})
          .Add({.stack = {"malloc", "leaky_malloc", "main"}, .bytes = 20})
          .Add({.stack = {"malloc"}, .end = v1::WALK_END_NO_RULE, .bytes = 10})
          .View();
  EXPECT_THAT(SitesOf(view), ElementsAre("keep:9", "keep:7", "leaky_malloc:0", "[Truncated]:0"));
  const std::string text = Export(view, Format::kText, {});
  EXPECT_THAT(text.substr(text.find("Top sites")), Not(HasSubstr(" malloc")));
}

// The site of one sample, on which the text's list and the page must agree. A frame is a function,
// perhaps with "@module".
std::string SiteOf(const std::vector<std::string>& stack, v1::WalkEnd end = v1::WALK_END_COMPLETE,
                   const std::string& allocator = "glibc (libc.so.6)") {
  ProfileMaker maker(v1::KIND_NATIVE_ALLOC);
  for (const std::string& frame : stack) {
    maker.Define(frame, {.function = frame, .kind = v1::Code::NATIVE});
  }
  maker.Add({.stack = stack, .end = end, .bytes = 8});
  maker.base().mutable_header()->mutable_allocations()->set_allocator(allocator);
  for (v1::Function& function : *maker.base().mutable_functions()) {
    const size_t at = function.name().find('@');
    if (at == std::string::npos) continue;
    function.set_module(function.name().substr(at + 1));
    function.mutable_name()->resize(at);
  }
  const v1::Profile view = maker.View();
  const std::string& name = view.functions(FindAllocationSites(view).at(0).function).name();
  const FrameTree tree = BuildFrameTree(view);
  EXPECT_EQ(tree.labels[tree.FrameAt(tree.groups.at(0).site).function].name, name);
  return name;
}

TEST(Sites, AreNeverTheHookedFunctionWhateverItsName) {
  for (const char* hooked : {"mi_new", "any_prefix_mallocx", "app+0x1a40", "[Folded] f | g"}) {
    EXPECT_EQ(SiteOf({hooked, "keep", "main"}), "keep");
    EXPECT_EQ(SiteOf({hooked}, v1::WALK_END_NO_RULE), "[Truncated]");
  }
}

TEST(Sites, AreNeverInTheAllocatorsLibraryOrNamespace) {
  EXPECT_EQ(SiteOf({"malloc", "libmimalloc.so.3+0x7af0@libmimalloc.so.3", "keep"}), "keep");
  EXPECT_EQ(SiteOf({"malloc@libc.so.6", "fopen@libc.so.6", "keep"}), "fopen");
  const std::vector<std::string> stack = {"malloc@app", "mi_open@app", "keep@app"};
  EXPECT_EQ(SiteOf(stack, v1::WALK_END_COMPLETE, "glibc (libc.so.6) and mimalloc (app)"), "keep");
  EXPECT_EQ(SiteOf(stack, v1::WALK_END_COMPLETE, "mimalloc (libmimalloc.so.3)"), "mi_open");
}

TEST(Sites, AreNeverWhatALanguagesAllocatorCalls) {
  for (const char* allocator :
       {"operator new[](unsigned long)", "[Folded] operator new(unsigned long) | get(long)",
        "__rustc::__rust_alloc_zeroed", "__rg_alloc", "__rdl_realloc",
        "<app::Counting<A> as core::alloc::global::GlobalAlloc>::alloc"}) {
    EXPECT_EQ(SiteOf({"malloc", "refill", allocator, "keep", "main"}), "keep") << allocator;
  }
  // A name that merely looks like a wrapper's may be that of any code.
  EXPECT_EQ(SiteOf({"malloc", "keep", "xmalloc_test", "main"}), "keep");
}

TEST(Sites, AreNeverInRustsLibrary) {
  for (const char* library :
       {"alloc::raw_vec::finish_grow", "<alloc::vec::Vec<app::Row>>::push",
        "<T as alloc::string::ToString>::to_string", "<&mut W as core::fmt::Write>::write_str",
        "core::iter::traits::iterator::Iterator::collect::<(u8, u8)>"}) {
    EXPECT_EQ(SiteOf({"malloc", library, "keep"}), "keep") << library;
  }
  for (const char* own : {"<app::Row as core::clone::Clone>::clone", "<u8 as app::Load>::load",
                          "core::Engine::Load(std::vector<int>) const"}) {
    EXPECT_EQ(SiteOf({"malloc", own, "main"}), own);
  }
}

TEST(Sites, OfObjectsAreManagedFrames) {
  ProfileMaker maker(v1::KIND_CLASS_ALLOC);
  maker.Define("Heap::New", {.function = "Heap::New", .kind = v1::Code::NATIVE})
      .Add({.stack = {"Heap::New", "checkout"}, .count = 2, .bytes = 24, .class_name = "Pair"})
      .Add({.stack = {"Heap::New"}, .bytes = 8, .class_name = "Text"});
  EXPECT_THAT(SitesOf(maker.View()), ElementsAre("checkout:0", "Heap::New:0"));
  EXPECT_THAT(Export(maker.View(), Format::kText, {}),
              HasSubstr("85.7%  48 B        2  Pair\n  14.3%   8 B        1  Text\n"));
  EXPECT_THAT(Export(maker.View(), Format::kJson, {}),
              HasSubstr(R"("classes":[{"name":"Pair","samples":2,"bytes":48,"objects":2,)"));
}

TEST(Sites, GrowOnlyIfTheirLiveBlocksAreOfAllAges) {
  ProfileMaker maker = Heap();
  maker.Add({.stack = {"malloc", "startup"}, .count = 10, .period_ns = 0, .bytes = 4096});
  maker.Add({.stack = {"malloc", "keep:7"}, .count = 1000, .bytes = 1024});
  maker.Add({.stack = {"malloc", "request"}, .count = 10, .period_ns = 0, .bytes = 2048});
  EXPECT_THAT(SitesOf(maker.View()), ElementsAre("keep:7 grows", "startup:0", "request:0"));
  EXPECT_THAT(Export(maker.View(), Format::kText, {}),
              HasSubstr("+1000 KiB/s  ████████  keep  a.cc:7"));
  maker.Add({.stack = {"malloc", "keep:7"}, .bytes = 1 << 30});
  EXPECT_EQ(SitesOf(maker.View())[0], "keep:7 grows");
  maker.base().mutable_header()->mutable_allocations()->set_view(v1::Allocations::TOTAL);
  EXPECT_THAT(Export(maker.View(), Format::kText, {}), Not(HasSubstr("growing")));
}

TEST(Measure, ItsMarginHoldsTheTruthAbout95TimesIn100) {
  constexpr int kTrials = 400;
  constexpr int kBlocks = 1000;
  std::mt19937 random(1);
  int held = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Measure measure;
    double truth = 0;
    for (int block = 0; block < kBlocks; ++block) {
      const double size = block % 10 == 0 ? 8000 : 200;
      const double probability = 1 - std::exp(-size / 4096);
      truth += size;
      if (!std::bernoulli_distribution(probability)(random)) continue;
      measure += MeasureOfAllocation(std::llround(size / probability), 1 / probability);
    }
    const double margin = std::stod(measure.Margin().substr(std::string("±").size())) / 100;
    if (std::abs(truth / static_cast<double>(measure.weight) - 1) <= margin) ++held;
  }
  EXPECT_NEAR(held, 0.95 * kTrials, 0.035 * kTrials);
}

TEST(Measure, ClaimsNoMoreDigitsThanItHas) {
  EXPECT_EQ((Measure{.variance = 1, .objects = 1'183'106}).RoundedObjects(), 1'180'000);
  EXPECT_EQ((Measure{.objects = 1'183'106}).RoundedObjects(), 1'183'106);
}

TEST(AllocationText, SaysHowSureItIs) {
  ProfileMaker maker =
      Heap().Add({.stack = {"malloc", "keep:7", "main"}, .count = 4, .bytes = 512});
  std::string text = Export(maker.View(), Format::kText, {});
  EXPECT_THAT(text, HasSubstr("Live     2 KiB in 4 objects\n"));
  EXPECT_THAT(text, HasSubstr("sizes are exact"));
  EXPECT_THAT(text, HasSubstr("glibc (libc.so.6) since "));
  EXPECT_THAT(text, HasSubstr("earlier blocks are not seen"));
  EXPECT_THAT(text, Not(HasSubstr("Resident")));

  v1::Allocations& allocations = *maker.base().mutable_header()->mutable_allocations();
  allocations.set_dropped(3);
  allocations.set_resident_growth_bytes(100 << 20);
  text = Export(maker.View(), Format::kText, {});
  EXPECT_THAT(text, Not(HasSubstr("are exact")));
  EXPECT_THAT(text, HasSubstr("3 allocation samples dropped"));
  EXPECT_THAT(text, HasSubstr("Resident memory grew by 100 MiB"));

  allocations.set_interval_bytes(512);
  for (double& objects : *maker.base().mutable_samples()->mutable_objects()) objects = 4;
  EXPECT_THAT(Export(maker.View(), Format::kText, {}), HasSubstr("2 KiB ±85% in about 16 objects"));
}

TEST(AllocationText, TheTreeEndsAtTheSites) {
  const v1::Profile view = Heap()
                               .Add({.stack = {"zmalloc", "keep:9", "main"}, .bytes = 3072})
                               .Add({.stack = {"malloc", "zmalloc", "main"}, .bytes = 1024})
                               .View(testing::ShapeWith(v1::Shape::NONE));
  const std::string text = Export(view, Format::kText, {.width = 80});
  EXPECT_EQ(text.substr(text.find("  Total")), R"(  Total   Size   Self
   100%  4 KiB  25.0%  main
  75.0%  3 KiB  75.0%  keep
)");
  EXPECT_THAT(ExportCallers(view, *FindFunction(view, "zmalloc"), {}),
              HasSubstr("25.0%  1 KiB        1  main"));
}

TEST(AllocationFormats, CountSamplesAndBytesApart) {
  ProfileMaker maker(v1::KIND_NATIVE_ALLOC);
  maker.Add({.stack = {"g", "f"}, .count = 2, .bytes = 100}).Add({.stack = {"f"}, .bytes = 7});
  const v1::Profile view = maker.View(testing::ShapeWith(v1::Shape::NONE));
  EXPECT_EQ(Export(view, Format::kFolded, {}), "f 7\nf;g 200\n");
  const std::string json = Export(view, Format::kJson, {});
  EXPECT_THAT(json, HasSubstr(R"("sampleCount":3,)"));
  EXPECT_THAT(json, HasSubstr(R"("inclusiveCodeTrie":[2,3,1,207,0,0,3,1,207,7,1,2,0,200,200])"));
  EXPECT_THAT(json, HasSubstr(R"("exclusiveFunctionTrie":[2,3,207,0,1,2,3,2,1,2,200,200,1,1,2,1,)"
                              R"(0,2,200,0,1,0,2,0,0,1,7,7,1,0,1,0])"));
  EXPECT_THAT(Export(view, Format::kTimeline, {}), HasSubstr(R"("bytes":7,"objects":1})"));
}

TEST(AllocationFormats, SurviveBlocksOfNoBytes) {
  const v1::Profile view = Heap().Add({.stack = {"malloc", "main"}, .count = 9}).View();
  EXPECT_THAT(Export(view, Format::kText, {}), HasSubstr("0 B in 9 objects"));
  EXPECT_EQ(Export(view, Format::kFolded, {}), "");
}

}  // namespace
}  // namespace profd
