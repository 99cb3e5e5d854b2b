#include "tests/views/page_fixture.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "base/io/file.h"

namespace profd::testing {
namespace {

constexpr int kRowHeight = 19;
constexpr const char* kNextFrame =
    "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";

}  // namespace

Stacks ParseStacks(const std::string& folded) {
  Stacks stacks;
  const std::vector<std::string> lines = absl::StrSplit(folded, '\n', absl::SkipEmpty());
  for (const std::string& line : lines) {
    stacks[line.substr(0, line.rfind(' '))] += std::stoull(line.substr(line.rfind(' ')));
  }
  return stacks;
}

void PageTest::SetUp() {
  ProfdTest::SetUp();
  SKIP_UNLESS(Browser::IsInstalled(), "needs Chromium: run `tools/install-packages test`");
}

void PageTest::TearDown() {
  if (Browser::IsInstalled()) {
    EXPECT_EQ(browser().errors(), std::vector<std::string>());
  }
  ProfdTest::TearDown();
}

Browser& PageTest::browser() {
  static Browser browser;
  return browser;
}

void PageTest::Open(const std::string& path) {
  browser().Open("file://" + path);
  browser().AwaitTrue("document.querySelector('#detail *, #failure:not([hidden])')");
  ASSERT_EQ(browser().Text("#failure"), "");
}

void PageTest::OpenOutputOf(const Argv& arguments) {
  Ctl(arguments + Argv{"-o", "page.html"});
  Open(scratch_.PathOf("page.html"));
}

Stacks PageTest::ReadFlame() {
  return ParseStacks(browser().Evaluate(ReadFile("tests/views/read_flame.js").value()));
}

Browser::Point PageTest::PointInRow(int row, double x) {
  Browser::Point point = browser().PointIn("#flame canvas", {x, 0});
  point.y += (row + 0.5) * kRowHeight - std::stod(browser().Evaluate("flame.scrollTop"));
  return point;
}

std::string PageTest::TooltipAt(int row, double x) {
  browser().Hover(PointInRow(row, x));
  return browser().Evaluate("tooltip.hidden ? '' : tooltip.innerText");
}

std::string PageTest::ColourAt(int row, double x) {
  browser().Evaluate(kNextFrame);
  return browser().Evaluate(absl::StrFormat(
      "flame.querySelector('canvas').getContext('2d')"
      ".getImageData(%f * flame.clientWidth, %d - flame.scrollTop, 1, 1).data.slice(0, 3).join()",
      x, row * kRowHeight + 2));
}

void PageTest::Choose(const std::string& select_id, const std::string& text) {
  browser().Evaluate(absl::StrFormat(
      "{ const list = document.getElementById('%s');"
      "  list.value = [...list.options].find((it) => it.text.startsWith('%s')).value;"
      "  list.dispatchEvent(new Event('change')); }",
      select_id, text));
}

void PageTest::Search(const std::string& query) {
  browser().Click("#search");
  browser().Evaluate("search.select()");
  browser().Type(query);
}

}  // namespace profd::testing
