// Whatever is chosen in the page, its numbers are those of the folded output for the same choice.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "base/io/file.h"
#include "base/units.h"
#include "export/page.h"
#include "tests/views/page_fixture.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;

// A pattern for a share. Exactly between two figures, either will do.
std::string Share(uint64_t part, uint64_t whole) {
  if (part == whole) return "100%";
  constexpr uint64_t kFiner = 1'000'000;
  return absl::StrCat("(", Percent(part * kFiner - 1, whole * kFiner), "|",
                      Percent(part * kFiner + 1, whole * kFiner), ")");
}

// The example VM has threads, both kinds of tag, tiers and recursion.
class VmPage : public PageTest {
 protected:
  void SetUp() override {
    PageTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    static const std::string saved = Record();
    scratch_.Write("vm.profd", saved);
    OpenOutputOf({"show", "vm.profd"});
  }

  std::string FoldedText(const Argv& flags) {
    return Ctl(Argv{"show", "vm.profd", "--format=folded"} + flags);
  }
  Stacks Expected(const Argv& flags = {}) { return ParseStacks(FoldedText(flags)); }

 private:
  std::string Record() {
    Subprocess& vm = Spawn(
        {Install("examples/vm/vm"), "--threads=2", "--pause", Install("examples/vm/shop.vm")});
    vm.Await("ready");
    AttachTo(vm);
    vm.Tell();
    WaitUntil("samples of both threads and three requests", [&] {
      const Folded folded = Fetch({"--tags=user"});
      return folded.With("browse").total() > 20 && folded.With("search").total() > 20 &&
             folded.With("checkout").total() > 20 && folded.With("main").total() > 50;
    });
    Ctl({"fetch", "-o", "recorded.profd"});
    vm.Signal(SIGKILL);
    return ReadFile(scratch_.PathOf("recorded.profd")).value();
  }
};

TEST_F(VmPage, EveryTagOrder) {
  EXPECT_EQ(ReadFlame(), Expected());
  for (const auto& [choice, order] : {std::pair{"User, VM", "user-vm"},
                                      {"VM, user", "vm-user"},
                                      {"User", "user"},
                                      {"None", "none"}}) {
    Choose("tags", choice);
    EXPECT_EQ(ReadFlame(), Expected({"--tags", order})) << order;
  }
}

TEST_F(VmPage, InvertedAndByCode) {
  // The other requests recurse, and so have thousands of boxes once inverted.
  const Argv flags = {"--user-tag=checkout", "--tags=none"};
  OpenOutputOf(Argv{"show", "vm.profd"} + flags);
  browser().Click("#by-code + span");
  const Stacks by_code = Expected(flags + Argv{"--by=code"});
  EXPECT_EQ(ReadFlame(), by_code);

  Stacks reversed;
  for (const auto& [line, samples] : by_code) {
    const std::vector<std::string> frames = absl::StrSplit(line, ';');
    reversed[absl::StrJoin(frames.rbegin(), frames.rend(), ";")] = samples;
  }
  browser().Press("i");
  EXPECT_EQ(ReadFlame(), reversed);
}

TEST_F(VmPage, FlagsChooseTheFirstView) {
  const Argv flags = {"--tags=user", "--frames=managed", "--user-tag=checkout"};
  OpenOutputOf(Argv{"show", "vm.profd"} + flags);
  EXPECT_EQ(ReadFlame(), Expected(flags));
}

TEST_F(VmPage, ADraggedWindowOfOneThread) {
  browser().Drag(browser().PointIn("#strip", {0.9, 0.5}), browser().PointIn("#strip", {0.4, 0.5}));
  const Argv window = absl::StrSplit(browser().Text("#window-flags"), ' ');
  EXPECT_EQ(ReadFlame(), Expected(window));
  const uint64_t all = Folded(FoldedText({})).total();
  EXPECT_THAT(Folded(FoldedText(window)).total(), AllOf(::testing::Gt(0), ::testing::Lt(all)));

  const std::string thread = browser().Evaluate("thread.options[1].text");
  Choose("thread", thread);
  const std::string tid = std::to_string(std::stoi(thread.substr(thread.find("(tid ") + 5)));
  EXPECT_EQ(ReadFlame(), Expected(window + Argv{"--thread", tid}));

  browser().Click("#clear-window");
  EXPECT_EQ(ReadFlame(), Expected({"--thread", tid}));
}

TEST_F(VmPage, SearchCountsEachSampleOnce) {
  const Folded folded(FoldedText({}));
  const auto expect_matched = [&](const std::string& query, const std::set<std::string>& names) {
    const Folded matched = folded.Where([&](const Folded::Frames& frames) {
      return std::ranges::any_of(frames, [&](const auto& it) { return names.contains(it); });
    });
    Search(query);
    EXPECT_THAT(browser().Text("#matched"),
                AllOf(ContainsRegex("^Matched " + Share(matched.total(), folded.total())),
                      EndsWith(" " + CountOf(matched.total(), "sample"))));
    EXPECT_THAT(browser().Texts("#functions td.name"), ::testing::UnorderedElementsAreArray(names));
  };
  expect_matched("fib", {"fib"});
  expect_matched("/^(fib|score)$/", {"fib", "score"});
  Search("FIB");
  EXPECT_EQ(browser().Text("#matched"), "No match");
  Search("/(/");
  EXPECT_EQ(browser().Text("#matched"), "Not a regular expression");
}

TEST_F(VmPage, TheTableAndTheCallers) {
  const Folded folded(FoldedText({"--tags=none"}));
  const uint64_t total = folded.With("fib").total();
  const uint64_t self = folded.EndingIn("fib").total();
  const auto figures = [](uint64_t part, uint64_t whole) {
    return Share(part, whole) + "\t[0-9.]+ m?s\t";
  };
  Search("fib");
  EXPECT_THAT(browser().Text("#functions tbody tr"),
              ContainsRegex("^" + figures(self, folded.total()) + figures(total, folded.total()) +
                            "fib\t"));
  browser().Click("#functions tbody tr");
  EXPECT_THAT(browser().Text("#detail"), HasSubstr("shop.vm:8"));
  const auto recursion =
      ContainsRegex("^" + figures(folded.With("fib;fib").total(), total) + "fib\t");
  EXPECT_THAT(browser().Texts("#callers tr"), Contains(recursion));
  EXPECT_THAT(browser().Texts("#callees tr"), Contains(recursion));
}

TEST_F(PageTest, AWindowCutsWaitsAndTheirStripIsFlat) {
  AttachTo(StartProgram("waits", {"turns"}));
  Ctl({"fetch", "--kind=wall", "--duration=700ms", "-o", "wall.profd"});
  OpenOutputOf({"show", "wall.profd"});

  // The pixels that each of the 40 bars fills.
  const std::vector<std::string> heights = absl::StrSplit(browser().Evaluate(R"({
    const canvas = strip.firstElementChild;
    Array.from({ length: 40 }, (_, bar) => {
      const x = ((bar + 0.5) * canvas.width) / 40;
      const { data } = canvas.getContext('2d').getImageData(x, 0, 1, canvas.height);
      return data.reduce((sum, it, i) => sum + (i % 4 === 3 ? it / 255 : 0), 0) / canvas.height;
    }).join();
  })"),
                                                          ',');
  ASSERT_EQ(heights.size(), 40);
  for (const std::string& height : heights) EXPECT_GT(std::stod(height), 0.9);

  for (const double from : {0.1, 0.3, 0.5}) {
    browser().Drag(browser().PointIn("#strip", {from, 0.5}),
                   browser().PointIn("#strip", {from + 0.15, 0.5}));
    const Argv window = absl::StrSplit(browser().Text("#window-flags"), ' ');
    const double micros = std::stod(window.at(3)) - std::stod(window.at(1));
    const Argv show = Argv{"show", "wall.profd", "--format=folded"} + window;
    EXPECT_EQ(Folded(Ctl(show)).total(), 2 * micros);
    EXPECT_EQ(Fetch(Argv{"--kind=wall"} + window).total(), 2 * micros);
    const std::string root = TooltipAt(0, 0.5);
    const std::string before_time = "100% · ";
    EXPECT_NEAR(std::stod(root.substr(root.find(before_time) + before_time.size())),
                2 * micros / 1000, 1)
        << root;
  }
}

TEST_F(PageTest, AHeapProfileIsInBytesAndEndsAtItsSites) {
  OutputOf(Profd({"--native-alloc", "--alloc-interval=1", "-o", "heap.profd", "--",
                  Install("tests/programs/service"), "0", "0", "0"}),
           spawn_options_);
  OpenOutputOf({"show", "heap.profd"});
  EXPECT_THAT(browser().Text("#functions tbody tr"), ContainsRegex("\t97.7 KiB\tkeep_page\t"));
  browser().Click("#allocators");
  EXPECT_EQ(ReadFlame(), ParseStacks(Ctl({"show", "heap.profd", "--format=folded"})));
}

TEST_F(PageTest, FromACommandToAPictureInOneLine) {
  const Outcome outcome = RunToEnd(
      Profd({"-o", "flame.html", "--", Install("tests/programs/service"), "200", "50", "0"}),
      spawn_options_);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("CPU profile of service"), ContainsRegex("Lost +"),
                                 ContainsRegex("% +parse"), HasSubstr("to flame.html")));
  EXPECT_LT(std::ranges::count(outcome.err, '\n'), 25);
  Open(scratch_.PathOf("flame.html"));
  EXPECT_THAT(browser().Texts("#functions td.name"), Contains("parse"));
}

}  // namespace
}  // namespace profd::testing
