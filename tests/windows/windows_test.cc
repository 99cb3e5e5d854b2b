// A profile's window and its samples agree, however the watching was interrupted.

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include <thread>

#include "base/clock.h"
#include "tests/runtimes/dart_program.h"
#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;

// Long enough that a window could not span it unnoticed.
constexpr auto kGap = std::chrono::milliseconds(200);

class WindowTest : public ProfdTest {
 protected:
  v1::Header HeaderOf(v1::Kind kind, TimeRange window = {}) {
    v1::FetchRequest request;
    request.set_kind(kind);
    if (kind == v1::KIND_NATIVE_ALLOC) request.set_alloc(v1::Allocations::TOTAL);
    // With a window, a fetch turns nothing on.
    request.mutable_filter()->set_from_ns(ToNanos(window.from));
    request.mutable_filter()->set_to_ns(ToNanos(std::min(window.until, Now())));
    return FetchMessage(request).header();
  }

  // Turns a setting on for as long as `work` takes. Returns a time range around all that.
  TimeRange Round(const std::string& setting, const std::function<void()>& work) {
    const MonoTime start = Now();
    Ctl({"set", setting + "=on"});
    work();
    Ctl({"set", setting + "=off"});
    const MonoTime end = Now();
    std::this_thread::sleep_for(kGap);
    return {start, end};
  }

  void AwaitSamplesOf(v1::Kind kind) {
    const MonoTime start = Now();
    WaitUntil("samples", [&] { return HeaderOf(kind, {start}).sample_count() > 10; });
  }

  // The latest round, and the one before it by the note's advice.
  std::pair<v1::Header, v1::Header> ExpectRoundsApart(v1::Kind kind, TimeRange first,
                                                      TimeRange second) {
    const v1::Header latest = HeaderOf(kind);
    ExpectWithin(latest, second);
    const std::string advice = "--to " + std::to_string(latest.start_ns() / 1000) + "us";
    EXPECT_THAT(NotesOf(latest), HasSubstr(advice));
    const v1::Header earlier =
        HeaderOf(kind, {.until = FromNanos(latest.start_ns() / 1000 * 1000)});
    ExpectWithin(earlier, first);
    const v1::Header between = HeaderOf(kind, {first.until, second.from});
    EXPECT_EQ(between.sample_count(), 0);
    EXPECT_THAT(NotesOf(between),
                ::testing::ContainsRegex("No heap was tracked|watched only on request"));
    return {earlier, latest};
  }

  static void ExpectWithin(const v1::Header& header, TimeRange round) {
    EXPECT_GT(header.sample_count(), 0);
    for (const uint64_t end : {header.start_ns(), header.end_ns()}) {
      EXPECT_THAT(end, AllOf(Ge(ToNanos(round.from)), Le(ToNanos(round.until))));
    }
  }

  static std::string NotesOf(const v1::Header& header) {
    return absl::StrJoin(header.notes(), " ");
  }

  Subprocess& StartAllocator() {
    Subprocess& target = StartReady({Install("tests/heap/target"), "churn 1 1"});
    AttachTo(target, {"--alloc-interval=1"});
    return target;
  }

  void Leak(const Subprocess& target, int kilobytes) {
    target.Tell("leak " + std::to_string(kilobytes) + " 1000");
    target.Await("done " + std::to_string(++commands_) + ".");
  }

  int commands_ = 0;
};

TEST_F(WindowTest, EachRoundOfHeapTrackingHasItsOwnBytes) {
  const Subprocess& target = StartAllocator();
  const TimeRange first = Round("--native-alloc", [&] { Leak(target, 300); });
  Leak(target, 1000);
  const TimeRange second = Round("--native-alloc", [&] { Leak(target, 50); });
  const auto [earlier, latest] = ExpectRoundsApart(v1::KIND_NATIVE_ALLOC, first, second);
  EXPECT_EQ(earlier.total_weight(), 300'000);
  EXPECT_EQ(earlier.allocations().tracked_since_ns(), earlier.start_ns());
  EXPECT_EQ(latest.total_weight(), 50'000);
  EXPECT_EQ(Fetch({"--kind=native-alloc", "--alloc=total"}).total(), 50'000);
}

TEST_F(WindowTest, AHeapStartsAfreshAfterANewAttachOrAClear) {
  const Subprocess& target = StartAllocator();
  const std::string pid = std::to_string(target.pid());
  Ctl({"set", "--native-alloc=on"});
  Leak(target, 300);
  Ctl({"attach", std::to_string(StartProgram("waits", {"asleep"}).pid())});
  for (const bool clears : {false, true}) {
    const MonoTime start = Now();
    Ctl(clears ? Argv{"clear"} : Argv{"detach", pid});
    Ctl({"attach", pid});
    Leak(target, 50);
    for (const auto view : {v1::Allocations::LIVE, v1::Allocations::TOTAL}) {
      v1::FetchRequest request;
      request.set_kind(v1::KIND_NATIVE_ALLOC);
      request.set_alloc(view);
      request.mutable_filter()->add_pids(target.pid());
      const v1::Header header = FetchMessage(request).header();
      ExpectWithin(header, {start, Now()});
      EXPECT_EQ(header.total_weight(), 50'000);
      EXPECT_EQ(header.allocations().live_bytes(), 50'000);
    }
  }
}

TEST_F(WindowTest, EachRoundOfWaitsIsFilledByItsThreads) {
  AttachTo(StartProgram("waits", {"asleep"}));
  const auto wait = [] { std::this_thread::sleep_for(kGap); };
  const TimeRange first = Round("--off-cpu", wait);
  const TimeRange second = Round("--off-cpu", wait);
  const auto [earlier, latest] = ExpectRoundsApart(v1::KIND_WALL, first, second);
  for (const v1::Header& header : {earlier, latest}) {
    EXPECT_NEAR(header.total_weight(), 5.0 * (header.end_ns() - header.start_ns()), 1e6);
  }
}

TEST_F(WindowTest, EachRoundOfClassesHasItsOwnWindow) {
  AttachTo(StartReady({Install("examples/vm/vm"), Install("examples/vm/shop.vm")}),
           {"--alloc-interval=4K"});
  const auto wait = [&] { AwaitSamplesOf(v1::KIND_CLASS_ALLOC); };
  const TimeRange first = Round("--class-alloc", wait);
  ExpectRoundsApart(v1::KIND_CLASS_ALLOC, first, Round("--class-alloc", wait));
}

TEST_F(WindowTest, ACpuProfileTellsOfTheTimeBetweenTwoAttaches) {
  const Subprocess& target = StartProgram("waits", {"busy"});
  const std::string pid = std::to_string(target.pid());
  StartDaemon();
  Ctl({"attach", pid});
  AwaitSamplesOf(v1::KIND_CPU);
  EXPECT_THAT(NotesOf(HeaderOf(v1::KIND_CPU)), ::testing::Not(HasSubstr("not watched")));
  Ctl({"detach", pid});
  std::this_thread::sleep_for(kGap);
  Ctl({"attach", pid});
  EXPECT_THAT(NotesOf(HeaderOf(v1::KIND_CPU)), HasSubstr("waits (" + pid + ") was not watched"));
}

TEST_F(WindowTest, DartObjectsThatAgeOutShortenTheWindow) {
  REQUIRE_TEST_RUNTIMES();
  DartProgram dart(TestRuntimes());
  const Subprocess& program = StartReady(dart.Command(DartProgram::Form::kJit) + Argv{"allocate"});
  AttachTo(program, {"--buffer=64K"});
  program.Tell();
  Ctl({"set", "--class-alloc=on"});
  AwaitSamplesOf(v1::KIND_CLASS_ALLOC);
  const MonoTime had_samples = Now();
  v1::Header header;
  WaitUntil("a window that starts later", [&] {
    return (header = HeaderOf(v1::KIND_CLASS_ALLOC)).start_ns() > ToNanos(had_samples);
  });
  EXPECT_GT(header.sample_count(), 0);
  EXPECT_GT(header.losses().aged_out(), 10);
}

}  // namespace
}  // namespace profd::testing
