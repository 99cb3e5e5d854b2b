// How the page behaves, on profiles whose boxes lie at known places.

#include <gmock/gmock.h>

#include <set>

#include "export/diff/diff_text.h"
#include "export/html/index_page.h"
#include "export/html/viewer_page.h"
#include "profile/testing/profile_maker.h"
#include "tests/views/page_fixture.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Row 0 is All, row 1 main, and row 2 has hot (to 0.6), warm (to 0.9) and library.
ProfileMaker Shop() {
  ProfileMaker maker;
  maker.Define("hot",
               {.function = "hot", .tier = v1::Code::OPTIMIZED, .file = "/a/b.js", .line = 7});
  maker.Define("warm", {.function = "warm", .tier = v1::Code::UNOPTIMIZED});
  maker.Define("library", {.function = "library", .kind = v1::Code::NATIVE});
  return maker.Add({.stack = {"hot", "main"}, .count = 6000})
      .Add({.stack = {"leaf", "warm", "main"}, .count = 2999})
      .Add({.stack = {"needle", "warm", "main"}})
      .Add({.stack = {"library", "main"}, .count = 1000});
}

class PageUse : public PageTest {
 protected:
  std::string Write(const ProfileMaker& maker) {
    return scratch_.Write("page.html", ExportHtml(maker.View(ShapeWith(v1::Shape::NONE)), {}));
  }
};

TEST_F(PageUse, AClickZoomsAndEscapeResets) {
  Open(Write(Shop()));
  EXPECT_THAT(TooltipAt(2, 0.1), AllOf(StartsWith("hot"), HasSubstr("/a/b.js"), HasSubstr("b.js:7"),
                                       HasSubstr("60.0% · 6 s · 6,000 samples")));
  const std::string warm = ColourAt(2, 0.7);
  browser().Click(PointInRow(2, 0.7));
  for (const double x : {0.01, 0.99}) {
    EXPECT_THAT(TooltipAt(2, x), AllOf(StartsWith("warm"), HasSubstr("30.0%")));
    EXPECT_EQ(ColourAt(2, x), warm);
  }
  browser().AwaitTrue("document.querySelector('#detail h2').innerText === 'warm'");
  browser().Press("Escape");
  EXPECT_THAT(TooltipAt(2, 0.1), StartsWith("hot"));
}

TEST_F(PageUse, EventsAreCounted) {
  Open(Write(ProfileMaker(v1::KIND_EVENT)
                 .Add({.stack = {"touch", "main"}, .events = 3000})
                 .Add({.stack = {"read", "main"}, .count = 4, .events = 250})));
  EXPECT_THAT(TooltipAt(1, 0.5), HasSubstr("100% · 4,000 events · 5 samples"));
  EXPECT_THAT(browser().Text("#functions"), HasSubstr("3,000"));
}

TEST_F(PageUse, ColoursTellKindsAndTiersApartInBothThemes) {
  Open(Write(Shop()));
  std::set<std::string> colours;
  for (int theme = 0; theme < 2; ++theme) {
    for (const double x : {0.3, 0.7, 0.95}) colours.insert(ColourAt(2, x));
    colours.insert(browser().Evaluate("getComputedStyle(document.body).backgroundColor"));
    browser().Press("d");
  }
  EXPECT_EQ(colours.size(), 8);
  EXPECT_THAT(browser().Texts("#code-legend span"),
              ElementsAre("Program", "Managed", "Optimized", "Unoptimized", "Tag"));
}

TEST_F(PageUse, WorksByKeyboardAlone) {
  Open(Write(Shop()));
  const auto tab_to = [&](const std::string& selector) {
    const std::string is_there = "document.activeElement.matches('" + selector + "')";
    for (int i = 0; i < 30 && browser().Evaluate(is_there) != "true"; ++i) browser().Press("Tab");
    ASSERT_EQ(browser().Evaluate(is_there), "true") << selector;
  };
  tab_to("#to");
  for (int i = 0; i < 5; ++i) browser().Press("ArrowLeft");
  EXPECT_EQ(browser().Text("#window"), "Showing 0 s to 9.5 s");

  // It is too thin to be drawn.
  browser().Press("/");
  browser().Type("needle");
  browser().Press("Enter");
  EXPECT_THAT(browser().Text("#tooltip"), AllOf(StartsWith("needle"), HasSubstr("1 sample")));
  for (const char* key : {"Backspace", "Backspace", "ArrowDown", "ArrowRight", "ArrowRight"}) {
    browser().Press(key);
  }
  EXPECT_THAT(browser().Text("#tooltip"), AllOf(StartsWith("library"), HasSubstr("500 samples")));

  browser().AwaitTrue("document.querySelector('#detail h2').innerText === 'main'");
  tab_to("#functions tr");
  browser().Press("Enter");
  tab_to("#callers tr");
  browser().Press("Enter");
  EXPECT_EQ(browser().Text("#detail h2"), "warm");
}

TEST_F(PageUse, TheTableIsThereWithoutScriptAndSortsWithIt) {
  const auto by_self = ElementsAre("hot", "leaf", "library", "needle", "main", "warm");
  browser().Send("Emulation.setScriptExecutionDisabled", R"({"value": true})");
  browser().Open("file://" + Write(Shop()));
  EXPECT_THAT(browser().Texts("#functions td.name"), by_self);
  const std::string first_row = browser().Text("#functions tbody tr");
  browser().Send("Emulation.setScriptExecutionDisabled", R"({"value": false})");

  Open(Write(Shop()));
  EXPECT_THAT(browser().Texts("#functions td.name"), by_self);
  EXPECT_EQ(browser().Text("#functions tbody tr"), first_row);
  browser().Click("#sort-total button");
  EXPECT_THAT(browser().Texts("#functions td.name"),
              ElementsAre("main", "hot", "warm", "leaf", "library", "needle"));
  browser().Click("#sort-name button");
  browser().Click("#sort-name button");
  EXPECT_THAT(browser().Texts("#functions td.name"),
              ElementsAre("warm", "needle", "main", "library", "leaf", "hot"));
}

TEST_F(PageUse, TruncatedAndLostSamplesAreInPlainSight) {
  ProfileMaker maker = WorkedExample();
  maker.base().mutable_header()->mutable_losses()->set_ring_full(17);
  Open(Write(maker));
  EXPECT_THAT(browser().Texts(".facts .warning"),
              ElementsAre(HasSubstr("75.0% complete"), HasSubstr("17 samples dropped")));
  EXPECT_THAT(TooltipAt(1, 0.9), StartsWith("[Truncated]"));
}

TEST_F(PageUse, AnEmptyProfileSaysWhy) {
  Open(Write(ProfileMaker()));
  EXPECT_THAT(browser().Text(".facts .warning"), HasSubstr("No sample was taken"));
  EXPECT_THAT(TooltipAt(0, 0.5), HasSubstr("0 samples"));
  browser().Press("i");
  Search("a");
  EXPECT_EQ(browser().Text("#matched"), "No match");
}

TEST_F(PageUse, NamesStayTextAndNothingIsFetched) {
  const std::string markup = "</script></title><img src=x onerror=alert(1)>\"'&lt;{{data}}<!--";
  const std::string name = markup + "\x1b\n\xff";
  const std::string shown = markup + "__\uFFFD";
  ProfileMaker maker;
  maker.Define("f", {.function = name, .file = name, .line = 1})
      .Add({.stack = {"f", "f"}, .vm_tag = name, .user_tag = name, .thread = name})
      .Add({.stack = {"f"}, .tid = 101});
  maker.base().mutable_processes(0)->set_name(name);
  maker.base().mutable_processes(0)->set_command_line(name);
  maker.base().mutable_header()->add_notes(name);
  Open(Write(maker));
  EXPECT_THAT(TooltipAt(1, 0.5), StartsWith(shown));
  for (const char* part : {"title", "h1", ".heading code", ".facts", "#functions", "#detail",
                           "#tag-legend", "#thread"}) {
    EXPECT_THAT(browser().Text(part), HasSubstr(shown)) << part;
  }
  EXPECT_EQ(browser().Evaluate("document.images.length + ' ' + document.scripts.length"), "0 2");
  EXPECT_THAT(browser().requests(), ElementsAre(StartsWith("file://")));
}

TEST_F(PageUse, ItsPolicyStopsAScriptThatIsNotItsOwn) {
  std::string page = ExportHtml(Shop().View(), {});
  page.insert(page.find("<main>"), "<script>window.ran = true</script>");
  Open(scratch_.Write("tampered.html", page));
  EXPECT_EQ(browser().Evaluate("'ran' in window"), "false");
  EXPECT_THAT(browser().errors(), ElementsAre(HasSubstr("Content Security Policy")));
  browser().Open("about:blank");
}

TEST_F(PageUse, ADifferenceIsColouredOnlyBeyondTheNoise) {
  const auto run = [](int grows, int shrinks, int steady, const char* only_here) {
    return ProfileMaker()
        .Add({.stack = {"grows", "main"}, .count = grows})
        .Add({.stack = {"shrinks", "main"}, .count = shrinks})
        .Add({.stack = {"steady", "main"}, .count = steady})
        .Add({.stack = {only_here, "main"}, .count = (grows + shrinks + steady) / 9})
        .View(ShapeWith(v1::Shape::NONE));
  };
  const Comparison comparison =
      *Compare({"a", run(300, 400, 200, "old")}, {"b", run(1000, 390, 410, "new")}, Scale::kShare);
  Open(scratch_.Write("diff.html", ExportDiffHtml(comparison, {})));
  EXPECT_THAT(browser().Texts("#functions tbody tr"),
              AllOf(Contains(StartsWith("+20.0%\t30.0% → 50.0%\t")),
                    Contains(StartsWith("≈ +0.5%\t20.0% → 20.5%\t"))));
  // The page and the text reckon the noise alike.
  EXPECT_THAT(TooltipAt(2, 0.2), HasSubstr("+20.0%, beyond the noise of ±5.5%"));
  EXPECT_THAT(ExportDiffText(comparison, {}), ContainsRegex("20.0% +±5.5% +grew +grows"));
  const std::string noise = ColourAt(0, 0.5);
  EXPECT_EQ(ColourAt(2, 0.8), noise);
  EXPECT_EQ(std::set({noise, ColourAt(2, 0.2), ColourAt(2, 0.5)}).size(), 3);

  EXPECT_THAT((std::set{TooltipAt(2, 0.92).substr(0, 3), TooltipAt(2, 0.97).substr(0, 3)}),
              ElementsAre("new", "old"));
  Choose("widths", "After");
  EXPECT_THAT(TooltipAt(2, 0.91), StartsWith("new"));
  EXPECT_THAT(TooltipAt(2, 0.99), StartsWith("new"));
}

TEST_F(PageUse, TheIndexAsksForOneViewWithoutScript) {
  v1::GetStatusResponse status;
  for (const int pid : {7, 8}) {
    v1::Target& target = *status.add_targets();
    target.set_pid(pid);
    target.set_name("<b>\"");
    target.set_command_line("<img src=x>");
  }
  browser().Open("file://" + scratch_.Write("index.html", RenderIndexPage(status)));
  EXPECT_THAT(browser().Texts("#targets tbody tr"),
              ::testing::Each(AllOf(HasSubstr("<b>\""), HasSubstr("<img src=x>"))));
  browser().Evaluate(
      "document.forms[0].onsubmit = (event) => { event.preventDefault();"
      "  window.asked = event.target.method + ' ' + event.target.getAttribute('action') + '?' +"
      "      new URLSearchParams(new FormData(event.target, event.submitter)); }");
  browser().Click("button.primary");
  EXPECT_EQ(browser().Evaluate("asked"), "get /view?kind=cpu");
  browser().Click("[name=pid][value='8']");
  browser().Click("[value=native-alloc]");
  browser().Click("[name=duration][value='10s']");
  EXPECT_EQ(browser().Evaluate("asked"), "get /view?pid=8&kind=native-alloc&duration=10s");
}

}  // namespace
}  // namespace profd::testing
