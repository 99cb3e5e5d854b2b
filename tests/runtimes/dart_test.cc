// Dart, unmodified: its JIT, its snapshots and its compiled programs.

#include <csignal>
#include <map>

#include "engine/query/naming/stack_inference.h"
#include "tests/runtimes/dart_program.h"
#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using Form = DartProgram::Form;

constexpr std::array kForms = {Form::kJit, Form::kSnapshot, Form::kExecutable};

// Of the samples in user mode, the part whose tag is also the one that its stack suggests.
double PercentInferredRightly(const v1::Profile& profile) {
  StackInference inference(profile);
  double all = 0, right = 0;
  for (int i = 0; i < profile.samples().stack_size(); ++i) {
    const std::string& exact = profile.contexts(profile.samples().context(i)).vm_tag();
    if (exact == "Kernel") continue;
    ++all;
    right += exact ==
             inference.Infer(*FindRuntime("dart"), {}, false, profile.samples().stack(i)).vm_tag;
  }
  std::cout << right << " of " << all << " inferred rightly\n";
  return 100 * right / all;
}

class DartTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    REQUIRE_TEST_RUNTIMES();
  }

  static DartProgram& Program() {
    static DartProgram program(TestRuntimes());
    return program;
  }

  Subprocess& Run(Form form, const std::string& workload) {
    return Profile(Program().Command(form) + Argv{workload});
  }

  void ExpectWholeChain(const Argv& command) {
    Profile(command + Argv{"2"});
    AwaitChain("spin;outer;Cart.middle;leaf");
    const Folded profile = FetchFresh(1000, {"--task=mutator"});
    EXPECT_GE(PercentWhole(profile, {"main", "spin"}, {"outer", "Cart.middle", "leaf"}), 99)
        << profile;
    EXPECT_GE(profile.Without("Kernel").PercentWith("Dart"), 90) << profile;
    EXPECT_EQ(Status().targets(0).runtime(), "dart");
  }

  void ExpectLinesAndInlines(Form form) {
    Run(form, "20000");
    AwaitChain("Cart.middle;leaf;mix");
    const v1::Profile profile = FetchMessage();
    const v1::Function& mix = *FunctionNamed(profile, "mix");
    EXPECT_EQ(mix.kind(), v1::Function::MANAGED);
    EXPECT_THAT(profile.files(mix.lines(0).file()), EndsWith("/work.dart"));
    EXPECT_THAT(mix.lines(mix.lines_size() - 1).line(), AllOf(Ge(14), Le(15)));
  }

  void ExpectClasses(const Argv& command) {
    // Under the usual 8 MiB, the sample rings leave the breakpoints only the allowance that all of
    // a user's processes share. Under this limit they are half as large.
    spawn_options_.prepare = [] { LimitResource(RLIMIT_MEMLOCK, 6 << 20); };
    Profile(command + Argv{"allocate"});
    AwaitChain("allocate;leaf");
    Ctl({"set", "--class-alloc=on"});
    v1::FetchRequest request;
    request.set_kind(v1::KIND_CLASS_ALLOC);
    v1::Profile profile;
    const auto has_objects = [&] {
      return (profile = FetchMessage(request)).header().sample_count() > 300;
    };
    ASSERT_NO_THROW(WaitUntil("objects", has_objects)) << Ctl({"status"});
    std::map<std::string, double> objects, bytes;
    for (int i = 0; i < profile.samples().stack_size(); ++i) {
      const std::string& name = profile.contexts(profile.samples().context(i)).class_name();
      objects[name] += profile.samples().objects(i);
      bytes[name] += profile.samples().bytes(i);
    }
    // Every fourth object is large, and a burst sees them in a row, so this is not a random draw.
    EXPECT_NEAR(objects["Small"] / objects["Large"], 3, 0.8);
    EXPECT_NEAR(bytes["Small"] / objects["Small"], 16, 1);
    EXPECT_NEAR(bytes["Large"] / objects["Large"], 64, 1);
    EXPECT_GE(Fetch({"--kind=class-alloc", "--class=Large"}).PercentWith("main;allocate"), 99);
    EXPECT_THAT(Prose({"fetch", "--kind=class-alloc"}), HasSubstr("lower bounds"));
  }
};
WITH_BOTH_EVENTS(DartTest);

using DartPerCpuTest = DartTest;
WITH_EVENTS(DartPerCpuTest, "PerCpu");

using DartPerThreadTest = DartTest;
WITH_EVENTS(DartPerThreadTest, "PerThread");

TEST_P(DartTest, AChainIsWholeInTheJit) { ExpectWholeChain(Program().Command(Form::kJit)); }
TEST_P(DartPerCpuTest, AChainIsWholeInASnapshot) {
  ExpectWholeChain(Program().Command(Form::kSnapshot));
}
TEST_P(DartPerThreadTest, AChainIsWholeInAnExecutable) {
  ExpectWholeChain(Program().Command(Form::kExecutable));
}

TEST_P(DartPerCpuTest, AChainIsWholeWithTheDump) {
  ExpectWholeChain(Program().Command(Form::kJit, {"--generate-perf-jitdump"}));
  unlink(Status().targets(0).jitdump().path().c_str());
}

TEST_P(DartPerThreadTest, ASnapshotHasLinesAndInlines) { ExpectLinesAndInlines(Form::kSnapshot); }
TEST_P(DartTest, AnExecutableHasLinesAndInlines) { ExpectLinesAndInlines(Form::kExecutable); }

TEST_P(DartTest, TheVmsOwnFunctionsAreNamedAndTagsSayWhereTheyCameFrom) {
  Run(Form::kJit, "everything");
  AwaitChain("dart::Heap::CollectNewSpaceGarbage");
  AwaitChain("GCNewSpace");
  AwaitChain("Native;Double_toString");
  EXPECT_EQ(Status().targets(0).tag_source(), per_cpu() ? v1::TAG_SOURCE_VM : v1::TAG_SOURCE_STACK);
  EXPECT_EQ(Advice().find("inferred") == std::string::npos, per_cpu()) << Advice();
  const Folded tags = FetchFresh(100, {"--tags=user"});
  EXPECT_EQ(tags.With("Default").total() > 0, per_cpu()) << tags;
}

TEST_P(DartTest, ObjectsAreCountedByClassAtProbePoints) {
  ExpectClasses(Program().Command(Form::kWithProbePoints));
}

TEST_P(DartTest, ObjectsAreCountedByClassInTheJit) { ExpectClasses(Program().Command(Form::kJit)); }

TEST_P(DartPerThreadTest, WithoutAFlagTheFlagIsNamed) {
  Profile(Program().Command(Form::kJit, {}) + Argv{"20000"});
  AwaitChain("[Collected]*");
  EXPECT_THAT(Prose({"status"}), HasSubstr("--generate-perf-events-symbols"));
  EXPECT_THAT(Prose({"fetch"}), HasSubstr("--generate-perf-events-symbols"));
}

TEST_P(DartPerCpuTest, UserTagsAreExactWithPhasesOfAMillisecond) {
  StartDaemon();
  for (const Form form : kForms) {
    Subprocess& dart = StartReady(Program().Command(form) + Argv{"tags"});
    Ctl({"attach", PidOf(dart)});
    dart.Tell();
    const Folded profile = FetchFresh(1500, {"--tags=user", "--pid", PidOf(dart)});
    const double right = profile.With("first").With("one").total() +
                         profile.With("second").With("zwei \u2713").total();
    const double all = profile.With("first").total() + profile.With("second").total();
    std::cout << right << " of " << all << " have the right user tag\n";
    EXPECT_GE(all, 1000) << profile;
    EXPECT_GE(100 * right / all, 99.5) << profile;
    dart.Signal(SIGKILL);
  }
}

TEST_P(DartPerCpuTest, InTheJitInferredVmTagsMatchAndHelperThreadsHaveTheDefaultUserTag) {
  Run(Form::kJit, "everything");
  AwaitSamples(3000);
  EXPECT_GE(PercentInferredRightly(FetchMessage()), 97) << Fetch();
  const Folded helpers = Fetch({"--tags=user"}).With("dart::ScavengerTask::*");
  EXPECT_GT(helpers.PercentWith("Default"), 99) << helpers;
}

TEST_P(DartPerCpuTest, InferredVmTagsMatchTheExactOnesInAnExecutable) {
  Run(Form::kExecutable, "everything");
  AwaitSamples(3000);
  EXPECT_GE(PercentInferredRightly(FetchMessage()), 97) << Fetch();
}

TEST_P(DartPerCpuTest, SharesAgreeWithTheVmsOwnProfiler) {
  Subprocess& dart =
      Profile(Program().Command(Form::kJit, {"--generate-perf-events-symbols", "--profiler",
                                             "--enable-vm-service=0/127.0.0.1", "--no-dds"}) +
              Argv{"profile"});
  ASSERT_EQ(dart.Wait().status, 0);
  const Folded profile = Fetch();
  std::map<std::string, double> ours, theirs;
  for (const char* name : {"first", "second", "third"}) {
    ours["all"] += ours[name] = profile.With(name + std::string(";leaf")).total();
    theirs["all"] += theirs[name] = std::stod(dart.Await("own " + std::string(name) + ": "));
  }
  for (const auto& [name, count] : ours) {
    const double own = 100 * theirs[name] / theirs["all"];
    std::cout << name << ": " << 100 * count / ours["all"] << "% against " << own << "%\n";
    // Each side has some 4,000 samples, so five standard errors are 5.5 points.
    EXPECT_NEAR(100 * count / ours["all"], own, 7) << name;
  }
}

}  // namespace
}  // namespace profd::testing
