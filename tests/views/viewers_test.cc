// Other people's viewers open what profd writes for them, and show the numbers of the folded
// output.

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/harness.h"
#include "tests/views/browser.h"

namespace profd::testing {
namespace {

using ::testing::ContainsRegex;

class Viewers : public ProfdTest {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    SKIP_UNLESS(Browser::IsInstalled(), "needs Chromium: run `tools/install-packages test`");
  }

  // Empty unless tools/install-runtimes has installed it.
  static std::string Installed(const std::string& path) {
    const char* prefix = getenv("PROFD_TEST_RUNTIMES");
    const std::string whole = std::string(prefix == nullptr ? "" : prefix) + "/" + path;
    return prefix != nullptr && std::filesystem::exists(whole) ? whole : "";
  }

  // Two threads, so that samples of both lie between one another.
  Folded RecordAs(const std::string& file) {
    OutputOf(
        Profd({"-o", "run.profd", "--", Install("tests/programs/service"), "150", "50", "100"}),
        spawn_options_);
    Ctl({"show", "run.profd", "-o", file});
    return Folded(Ctl({"show", "run.profd", "--format=folded"}));
  }
};

TEST_F(Viewers, Speedscope) {
  const std::string app = Installed("npm/node_modules/speedscope/dist/release/index.html");
  SKIP_UNLESS(!app.empty(), "needs speedscope: run the tests with tools/run-tests");
  const Folded folded = RecordAs("run.speedscope.json");
  Browser browser(/*with_webgl=*/true);
  browser.Open("file://" + app);
  browser.PickFile("Browse", scratch_.PathOf("run.speedscope.json"));
  browser.AwaitTrue("document.body.innerText.includes('All threads')");
  // Its table of functions.
  browser.Press("3");
  browser.AwaitTrue("document.body.innerText.includes('build_index')");
  const std::string table = browser.Text("body");
  for (const std::string function : {"parse", "render", "build_index"}) {
    const std::string total = std::to_string(folded.With(function).total());
    EXPECT_THAT(table, ContainsRegex(absl::StrCat("\n", total, "\\.00ms [^a-z]*[a-z]s [^a-z]*",
                                                  function, "\n")));
  }
}

// It draws on a canvas, so the test reads what it offers to screen readers.
TEST_F(Viewers, DartDevTools) {
  const std::string dart = Installed("bin/dart");
  SKIP_UNLESS(!dart.empty(), "needs Dart: run the tests with tools/run-tests");
  const Folded folded = RecordAs("run.devtools.json");
  spawn_options_.environment.push_back("HOME=" + scratch_.path());
  const Subprocess& server = Spawn({dart, "--suppress-analytics", "devtools", "--host=127.0.0.1",
                                    "--port=0", "--no-launch-browser"});
  const int port = std::stoi(server.Await("Serving DevTools at http://127.0.0.1:"));
  Browser browser(/*with_webgl=*/true);
  browser.Open("http://127.0.0.1:" + std::to_string(port) + "/cpu-profiler");
  browser.AwaitTrue("document.querySelector('flt-semantics-placeholder')");
  browser.Evaluate("document.querySelector('flt-semantics-placeholder').click()");
  browser.PickFile("Open file", scratch_.PathOf("run.devtools.json"));
  browser.AwaitTrue("document.body.innerText.includes('run.devtools.json')");
  browser.ClickText("Load data");
  const std::string labels =
      "[...document.querySelectorAll('[aria-label]')].map((it) => it.ariaLabel).join('\\n')";
  browser.AwaitTrue(labels + ".includes('build_index')");
  const std::string table = browser.Evaluate(labels);
  for (const std::string function : {"parse", "render", "build_index"}) {
    const std::string self = std::to_string(folded.EndingIn(function).total());
    EXPECT_THAT(table,
                ContainsRegex(absl::StrCat("\n", self, "\\.00 ms [^\n]*\n", function, " - ")));
  }
}

}  // namespace
}  // namespace profd::testing
