// HotSpot, unmodified and with no flags for profd's sake.

#include <absl/strings/str_split.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "tests/runtimes/runtime_test.h"
#include "tests/support/tolerance.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

// Debian's JDK is profiled as root, with per-CPU events. The others are profiled without privilege.
constexpr char kDebians[] = "PerCpu";
constexpr char kOldest[] = "8";
constexpr char kNewest[] = "25";

std::vector<std::string> Versions() {
  const char* all = getenv("PROFD_ALL_VERSIONS");
  if (all == nullptr || std::string_view(all) != "1") return {kOldest, kDebians, kNewest};
  return {kOldest, "11", kDebians, "21", kNewest};
}

// The methods of one class in a stack, outermost first, as in "spin;turnApart;".
std::string MethodsOf(const std::string& name, const Folded::Frames& frames) {
  std::string methods;
  for (const std::string& frame : frames) {
    if (!frame.starts_with(name + ".")) continue;
    methods += frame.substr(name.size() + 1, frame.find('(') - name.size() - 1) + ";";
  }
  return methods;
}

// Whether a stack of Callers.java is one that it can have. A truncated one may lack its start.
bool IsPossible(const Folded::Frames& frames) {
  const std::string methods = MethodsOf("Callers", frames);
  const bool is_whole = std::ranges::count(frames, "[Truncated]") == 0;
  if (is_whole && methods.empty()) return false;
  return std::ranges::any_of(std::array{"spin;turnApart;left;leftApart;leftInner;workApart;",
                                        "spin;turnApart;middle;middleApart;workApart;",
                                        "spin;turnApart;right;rightSlow;rightInnerSlow;workApart;"},
                             [&](std::string_view chain) {
                               return is_whole ? chain.starts_with(methods)
                                               : chain.find(methods) != chain.npos;
                             });
}

double PercentOf(const Folded& part, const Folded& all) {
  return 100.0 * part.total() / all.total();
}

class JvmTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    if (!per_cpu()) REQUIRE_TEST_RUNTIMES();
  }

  // A signal would have killed it, or made it print its threads.
  void TearDown() override {
    if (java_ != nullptr) {
      EXPECT_TRUE(java_->running());
      EXPECT_EQ(java_->err(), "");
      EXPECT_THAT(java_->out(), ::testing::Not(HasSubstr("Full thread dump")));
      EXPECT_NE(access(("/tmp/perf-" + PidOf(*java_) + ".map").c_str(), F_OK), 0);
    }
    RuntimeTest::TearDown();
  }

  // A JVM that is killed would leave its file of counters behind.
  void ProfileJava(const Argv& arguments, const Argv& daemon_arguments = {}) {
    const std::string java =
        per_cpu() ? "java" : TestRuntimes() + "/versions/openjdk-" + GetParam() + "/bin/java";
    java_ = &Profile(
        Argv{java, "-XX:-UsePerfData", "-XX:CompileCommand=quiet",
             "-XX:CompileCommand=dontinline,*::*Apart", "-XX:CompileCommand=exclude,Callers::*Slow",
             "-cp", Install("tests/runtimes/workloads.jar")} +
            arguments,
        daemon_arguments);
  }

  // A filter for a thread that has no samples is an error.
  Argv AwaitThreads(const Argv& names) {
    Argv filters;
    for (const std::string& name : names) {
      WaitUntil(name, [&] {
        return std::ranges::count(FetchMessage().threads(), name, &v1::Thread::name) > 0;
      });
      filters.push_back("--thread=" + name);
    }
    return filters;
  }

  // Waits until there are this many samples that the arguments select.
  Folded FetchAtLeast(uint64_t count, const Argv& arguments) {
    AwaitSamples(count);
    Folded profile("");
    WaitUntil("enough samples", [&] { return (profile = Fetch(arguments)).total() >= count; });
    return profile;
  }

  Folded ExpectTrueCallers(const Argv& flags, uint64_t samples) {
    ProfileJava(flags + Argv{"Callers"}, {"--period=250us"});
    const Folded all = FetchAtLeast(samples, AwaitThreads({"a-thread-with-a-long-name"}));
    const Folded impossible = all.Where(std::not_fn(IsPossible));
    EXPECT_GE(PercentOf(all.Complete(), all), 99) << all.With("[Truncated]");
    EXPECT_LT(PercentOf(impossible, all), 0.1) << impossible;
    EXPECT_GE(all.PercentWith("Callers.spin();Callers.turnApart()"), 90) << all;
    return all;
  }

  Subprocess* java_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, JvmTest, ::testing::ValuesIn(Versions()),
                         [](const auto& test) { return test.param; });

using DebianJvmTest = JvmTest;
WITH_EVENTS(DebianJvmTest, kDebians);

using NewestJvmTest = JvmTest;
WITH_EVENTS(NewestJvmTest, kNewest);

TEST_P(JvmTest, CallersThatTakeTurnsAreWholeAndTrue) {
  const Folded all = ExpectTrueCallers({}, 4000);
  EXPECT_GE(all.Without("Kernel").PercentWith("Managed"), 95) << all;
  EXPECT_EQ(Status().targets(0).runtime(), "jvm");
  EXPECT_EQ(Advice(), "");

  v1::FetchRequest request;
  request.mutable_shape()->set_detail(v1::Shape::FULL);
  const v1::Profile profile = FetchMessage(request);
  std::set<std::string> places;
  for (const v1::Location& location : profile.locations()) {
    std::string place = v1::Code::Tier_Name(profile.codes(location.code()).tier());
    for (const v1::SourceFrame& frame : location.frames()) {
      place += " " + profile.functions(frame.function()).name() + " " +
               profile.files(frame.file()) + ":" + std::to_string(frame.line());
    }
    places.insert(place);
  }
  EXPECT_THAT(places,
              ::testing::IsSupersetOf({"OPTIMIZED Callers.leftInner(int) Callers.java:19 "
                                       "Callers.leftApart(int) Callers.java:23",
                                       "TIER_UNKNOWN Callers.rightSlow(int) Callers.java:43"}));
}

TEST_P(JvmTest, AServersWorkAndItsWaitForAMonitorAreUnderTheirMethods) {
  ProfileJava({"Shop"});
  AwaitChain("Shop.serve();Shop.send(java.lang.String)");
  Ctl({"clear"});
  java_->Tell("before ");
  const Argv handlers = AwaitThreads(
      {"request-handler-0", "request-handler-1", "request-handler-2", "request-handler-3"});
  const Folded all = FetchAtLeast(1500, handlers);
  java_->Tell("rendered ");
  EXPECT_GE(PercentOf(all.Complete(), all), 99) << all.With("[Truncated]");
  // The program counts a request only when it ends, and the window's edges differ by a few.
  constexpr double kEdgeAllowance = 2;
  const double truth = std::stod(java_->Await("rendered "));
  EXPECT_NEAR(all.PercentWith("Shop.serve();Shop.render(int)"), truth,
              ShareTolerance(truth, all.total()) + kEdgeAllowance)
      << all;

  java_->Tell("contend");
  WaitUntil("a queue",
            [&] { return Ctl({"stacks"}).find("ObjectMonitor::enter") != std::string::npos; });
  const Folded waits = Fetch(handlers + Argv{"--kind=off-cpu", "--duration=400ms"});
  const Folded entering = waits.Where([](const Folded::Frames& frames) {
    return std::ranges::any_of(
        frames, [](const std::string& frame) { return frame.starts_with("ObjectMonitor::enter"); });
  });
  EXPECT_GE(entering.Complete().With("Shop.serve();Shop.audit()").total(), 0.9 * entering.total())
      << waits;
  EXPECT_GT(entering.total(), 0) << waits;
}

TEST_P(JvmTest, ADeepStackOfDeoptimizedFramesIsWholeAndSoIsABlockedThread) {
  ProfileJava({"-Xbatch", "Deep", "2000"}, {"--depth=4096"});
  const auto is_whole = [](const Folded::Frames& frames) {
    std::string expected = "main;";
    for (int i = 0; i <= 2000; ++i) expected += "descendApart;inner;";
    return MethodsOf("Deep", frames) == expected + "workApart;";
  };
  WaitUntil("a whole stack", [&] { return Fetch().Complete().Where(is_whole).total() > 0; });
  const Folded working = Fetch().Complete().With("Deep.workApart()");
  EXPECT_EQ(working.Where(is_whole).total(), working.total());

  const Folded waits = Fetch({"--kind=off-cpu", "--duration=100ms", "--thread=Finalizer"});
  EXPECT_EQ(waits.Complete().PercentWith("java.lang.ref.Finalizer$FinalizerThread.run()"), 100)
      << waits;
}

TEST_P(DebianJvmTest, InterpretedCodeIsWholeAndSoIsAThreadInANativeMethod) {
  ExpectTrueCallers({"-Xint"}, 2000);
  const Folded reading = Fetch({"--kind=off-cpu", "--duration=100ms"}).With("Blocked;read");
  EXPECT_EQ(reading.Complete().PercentWith("Callers.main(java.lang.String[])"), 100) << reading;
}

TEST_P(NewestJvmTest, AnotherCollectorAndCompactHeadersChangeNothing) {
  ExpectTrueCallers({"-XX:+UseZGC", "-XX:+UseCompactObjectHeaders", "-Xshare:off"}, 2000);
}

TEST_P(DebianJvmTest, SharesOfCallersAreThoseOfFlightRecorder) {
  const Folded all = ExpectTrueCallers(
      {"-XX:StartFlightRecording:filename=flight.jfr,settings=none,+jdk.ExecutionSample#enabled="
       "true,+jdk.ExecutionSample#period=1ms"},
      12000);
  java_->Tell();
  std::exchange(java_, nullptr)->Wait();
  const std::string events = OutputOf(
      {"jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", "16", "flight.jfr"},
      spawn_options_);
  const auto count = [&](const std::string& method) {
    return std::vector<std::string>(absl::StrSplit(events, method)).size() - 1.0;
  };
  const Folded working = all.With("Callers.workApart(int)");
  const double recorded = count("Callers.workApart(int)");
  ASSERT_GT(recorded, 500);
  const double samples = 1 / (1 / recorded + 1.0 / working.total());
  for (const char* caller :
       {"Callers.leftInner(int)", "Callers.middleApart(int)", "Callers.rightInnerSlow(int)"}) {
    const double share = 100 * count(caller) / recorded;
    EXPECT_NEAR(working.PercentWith(caller), share, std::max(5.0, ShareTolerance(share, samples)))
        << caller;
  }
}

TEST_P(JvmTest, UnloadedClassesKeepTheirOwnNames) {
  // The counters are on, as by default, but in no file.
  ProfileJava({"-XX:+UsePerfData", "-XX:+PerfDisableSharedMem", "Churn"});
  const Folded copies = FetchAtLeast(2000, {"--task=mutator"}).With("Churn$Copy*");
  std::set<std::string> classes;
  const Folded wrong = copies.Complete().Where([&](const Folded::Frames& frames) {
    const bool is_odd = MethodsOf("Churn", frames) == "main;odd;";
    return std::ranges::any_of(frames, [&](const std::string& frame) {
      if (!frame.starts_with("Churn$Copy") || frame.find("<init>") != frame.npos) return false;
      const std::string name = frame.substr(0, frame.find('.'));
      classes.insert(name);
      return (name.back() - '0') % 2 != is_odd;
    });
  });
  EXPECT_GT(classes.size(), 30);
  EXPECT_LT(PercentOf(wrong, copies), 0.1) << wrong;
}

TEST_P(NewestJvmTest, AVirtualThreadIsWalkedToItsCarrierOrToItsBarrier) {
  ProfileJava({"-Djdk.virtualThreadScheduler.parallelism=2", "Virtual"});
  const Folded working = FetchAtLeast(1000, {"--task=mutator"}).With("Virtual.work()");
  const Folded staying = working.With("Virtual.stay()");
  EXPECT_GE(PercentOf(staying.Complete().With("java.util.concurrent.ForkJoinWorkerThread.run()"),
                      staying),
            99)
      << staying;
  const Folded yielding = working.With("Virtual.yieldAt(int)");
  EXPECT_GE(yielding.PercentWith("[Truncated];[Continuation Barrier]"), 90) << yielding;
}

TEST_P(DebianJvmTest, CollectionHasItsTagAndMallocItsJavaCallers) {
  ProfileJava({"-XX:+UseSerialGC", "-Xmx32m", "Shop"}, {"--alloc-interval=16K"});
  AwaitChain("GCNewSpace");
  const Folded collecting = Fetch().With("DefNewGeneration::collect*").Without("Kernel");
  EXPECT_EQ(collecting.PercentWith("GCNewSpace"), 100) << collecting;

  const Folded buffers = Fetch({"--kind=native-alloc", "--alloc=total", "--duration=1s"})
                             .With("Unsafe_AllocateMemory0*");
  EXPECT_GE(PercentOf(buffers.Complete().With("Shop.serve();Shop.send(java.lang.String)"), buffers),
            99)
      << buffers;
}

TEST_P(DebianJvmTest, AStoppedOneStaysStoppedAndHoldsUpNoFetch) {
  ProfileJava({"Callers"});
  AwaitChain("Callers.workApart(int)");
  java_->Signal(SIGSTOP);
  EXPECT_GT(Fetch().With("Callers.workApart(int)").total(), 0);
  java_->Signal(SIGCONT);
  EXPECT_GT(FetchFresh(100).With("Callers.workApart(int)").total(), 0);
}

}  // namespace
}  // namespace profd::testing
