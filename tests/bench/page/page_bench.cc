// How fast the page draws and zooms in headless Chromium. Exits with 1 if a median misses.
// Usage: page_bench [SAVED_PROFILE]    by default, a made-up one of 200,000 trie nodes

#include <algorithm>
#include <cstdio>
#include <random>
#include <thread>

#include "base/clock.h"
#include "base/units.h"
#include "export/formats/saved.h"
#include "export/html/viewer_page.h"
#include "profile/testing/profile_maker.h"
#include "profile/view/view.h"
#include "tests/views/browser.h"

namespace profd::testing {
namespace {

constexpr double kMaxDrawMs = 1000;
constexpr double kMaxZoomMs = 50;
constexpr int kNodes = 200'000;
constexpr int kFunctions = 10'000;
constexpr int kSamples = 100'000;
constexpr int kLoads = 5;
constexpr int kZooms = 25;

// Times end in the first task after the frame that shows the result. The page asks for that frame
// in its own handlers, so these must run after them.
constexpr const char* kStopwatch = R"js({"source": "
  const painted = () => new Promise((done) =>
      requestAnimationFrame(() =>
      scheduler.postTask(() => done(performance.now()), {priority: 'user-blocking'})));
  const shown = (selector) => new Promise((done) => new MutationObserver((_, observer) => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      done(painted());
    }).observe(document, {subtree: true, attributeFilter: ['class', 'aria-sort']}));
  window.drawn = shown('.ready');
  window.complete = shown('[aria-sort]');
  addEventListener('click', ({timeStamp}) => {
    window.reacted = painted().then((now) => now - timeStamp);
  });"})js";

// Branches grow from the callers of earlier samples, so that hot paths get hotter and bushier.
v1::Profile MadeUpProfile() {
  ProfileMaker maker;
  for (int i = 0; i < kFunctions; ++i) {
    const std::string name = "app::Module" + std::to_string(i / 20) + "::Step" + std::to_string(i);
    maker.Define(name, {.function = name + "(std::vector<int, std::allocator<int> > const&)",
                        .kind = v1::Code::NATIVE,
                        .file = "/src/module" + std::to_string(i / 20) + ".cc",
                        .line = 10});
    if (i == 0) maker.Add({.stack = {name}, .count = kSamples});
  }
  v1::Profile profile = maker.base();
  v1::Stacks& stacks = *profile.mutable_stacks();
  auto& samples = *profile.mutable_samples()->mutable_stack();
  std::mt19937 random(1);
  for (int i = 1; i < kSamples; ++i) {
    uint32_t stack = samples[random() % i];
    // A few branches turn out alike and merge.
    if (stacks.location_size() < kNodes + kNodes / 500) {
      for (int up = random() % 3; up > 0 && stack > 1; --up) stack = stacks.callers(stack - 1);
      for (int down = 1 + random() % 6; down > 0; --down) {
        stacks.add_location(random() % kFunctions);
        stacks.add_callers(std::exchange(stack, stacks.location_size()));
      }
    }
    samples[i] = stack;
  }
  return profile;
}

bool Report(const char* label, std::vector<double> times, double target = 0) {
  std::ranges::sort(times);
  std::printf("%-22s median %4.0f ms, slowest of %zu %4.0f ms", label, times[times.size() / 2],
              times.size(), times.back());
  const auto over = times.end() - std::ranges::lower_bound(times, target);
  if (target > 0) std::printf("; %td over the target of %.0f ms", over, target);
  std::puts("");
  return times[times.size() / 2] < target;
}

// As with a hand, the pointer arrives a moment before the click.
double TimeClick(Browser& browser, Browser::Point point) {
  browser.Hover(point);
  std::this_thread::sleep_for(std::chrono::milliseconds(120));
  browser.Click(point);
  return std::stod(browser.Evaluate("reacted"));
}

// Each zoom starts from the whole graph, so that it uncovers boxes that were never drawn.
bool ReportZooms(const char* label, Browser& browser) {
  std::mt19937 random(1);
  std::uniform_real_distribution fraction(0.01, 0.99);
  std::vector<double> in;
  std::vector<double> out;
  while (in.size() < kZooms) {
    const Browser::Point point =
        browser.PointIn("#flame", {fraction(random), fraction(random) / 2});
    browser.Hover(point);
    if (browser.Evaluate("tooltip.hidden") == "true") continue;
    const double ms = TimeClick(browser, point);
    if (browser.Evaluate("document.getElementById('reset-zoom').disabled") == "true") continue;
    in.push_back(ms);
    out.push_back(TimeClick(browser, browser.PointIn("#reset-zoom", {0.5, 0.5})));
  }
  const bool met = Report(label, in, kMaxZoomMs);
  return Report("  and back out", out, kMaxZoomMs) && met;
}

bool Run(const v1::Profile& profile) {
  const Scratch scratch;
  const MonoTime start = Now();
  const std::string page = ExportHtml(profile, {});
  std::printf("%s, %s trie nodes, %s: a page of %s, written in %s\n",
              CountOf(profile.header().sample_count(), "sample").c_str(),
              FormatCount(profile.inclusive_function_trie().index_size()).c_str(),
              CountOf(profile.functions_size(), "function").c_str(),
              FormatSize(page.size()).c_str(), FormatDuration(Now() - start).c_str());
  const std::string url = "file://" + scratch.Write("page.html", page);

  Browser browser;
  // A browser goes on starting for a while after it first answers, which is not the page's time.
  std::this_thread::sleep_for(std::chrono::seconds(3));
  std::string stopwatch = kStopwatch;
  std::erase(stopwatch, '\n');
  browser.Send("Page.addScriptToEvaluateOnNewDocument", stopwatch);
  std::vector<double> draws;
  std::vector<double> completions;
  for (int i = 0; i < kLoads; ++i) {
    browser.Open(url);
    draws.push_back(std::stod(browser.Evaluate("drawn")));
    completions.push_back(std::stod(browser.Evaluate("complete")));
  }
  bool met = Report("Open and draw", draws, kMaxDrawMs);
  Report("  with the callers", completions);
  met &= ReportZooms("Zoom in", browser);
  Report("Invert", {TimeClick(browser, browser.PointIn("#inverted + span", {0.5, 0.5}))});
  met &= ReportZooms("Zoom in, inverted", browser);
  return met && browser.errors().empty();
}

}  // namespace
}  // namespace profd::testing

int main(int argc, char** argv) {
  using namespace profd;  // NOLINT(google-build-using-namespace)
  v1::Shape shape;
  shape.add_tries(v1::Shape::INCLUSIVE_FUNCTION);
  absl::StatusOr<v1::Profile> profile = argc > 1 ? ReadSaved(argv[1]) : testing::MadeUpProfile();
  if (profile.ok()) profile = BuildView(*std::move(profile), {}, shape);
  if (!profile.ok()) std::puts(profile.status().ToString().c_str());
  return profile.ok() && testing::Run(*profile) ? 0 : 1;
}
