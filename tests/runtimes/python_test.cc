// CPython, unmodified: read from outside with no flag, and with its perf map and its jitdump.

#include <absl/strings/str_cat.h>

#include <filesystem>
#include <map>
#include <set>

#include "base/io/file.h"
#include "tests/runtimes/runtime_test.h"

namespace profd::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kCases[] = "tests/runtimes/programs/cases.py";
constexpr char kDebians[] = "/usr/bin/python3";

// "FILE:LINE", of the line that ends with this comment.
std::string PlaceOf(const std::string& path, const std::string& comment) {
  const std::string text = ReadFile(path).value();
  const std::string before = text.substr(0, text.find("# " + comment));
  return std::filesystem::path(path).filename().string() + ":" +
         std::to_string(std::ranges::count(before, '\n') + 1);
}

// Whether each Python function of the stack is called by the one that calls it in the source.
bool IsPossible(const Folded::Frames& frames) {
  static const std::map<std::string, std::set<std::string>> callers = {
      {"alternate", {"<module>"}}, {"left", {"alternate"}},
      {"right", {"alternate"}},    {"__init__", {"alternate"}},
      {"left_inner", {"left"}},    {"right_key", {"right"}},
      {"produce", {"__init__"}},   {"spin", {"left_inner", "right_key", "produce"}}};
  std::string caller;
  bool is_in_sorted = false;
  for (const std::string& frame : frames) {
    const std::string name = frame == "Basket.__init__" ? "__init__" : frame;
    is_in_sorted |= name == "builtin_sorted" || name == "<built-in sorted>";
    if (name == "<module>") caller = name;
    if (!callers.contains(name)) continue;
    if (!caller.empty() && !callers.at(name).contains(caller)) return false;
    if (name != "spin" && is_in_sorted != (name == "right_key")) return false;
    caller = name;
  }
  return !is_in_sorted || caller == "right" || caller == "right_key" || caller == "spin";
}

// The parameter is "debian", or a folder of tools/install-runtimes.
class PythonVersionTest : public ProfdTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    ProfdTest::SetUp();
    REQUIRE_ROOT();
    if (GetParam() != "debian") REQUIRE_TEST_RUNTIMES();
  }

  Subprocess& Start(const Argv& workload, const Argv& daemon_arguments = {}) {
    const std::string python =
        GetParam() == "debian" ? kDebians
                               : TestRuntimes() + "/versions/python-" + GetParam() + "/bin/python3";
    Subprocess& program = StartReady(Argv{python, Install(kCases)} + workload);
    AttachTo(program, daemon_arguments);
    program.Tell();
    return program;
  }

  Folded Sample(const Argv& workload, uint64_t count, const Argv& daemon_arguments = {}) {
    Start(workload, Argv{"--period=250us"} + daemon_arguments);
    AwaitSamples(count);
    return Fetch({"--tags=none"});
  }
};

std::vector<std::string> Versions() {
  if (getenv("PROFD_ALL_VERSIONS") == nullptr) return {"3.9", "debian", "3.15"};
  return {"3.9", "3.10", "debian", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"};
}

INSTANTIATE_TEST_SUITE_P(, PythonVersionTest, ::testing::ValuesIn(Versions()),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::ranges::replace(name, '.', '_');
                           return name;
                         });

TEST_P(PythonVersionTest, AlternatingCallersAreToldApart) {
  const Folded profile = Sample({"alternate"}, 8000);
  const Folded whole = profile.Complete().With("<module>;alternate");
  const Folded impossible = profile.Where([](const auto& it) { return !IsPossible(it); });
  std::cout << whole.total() << " whole and " << impossible.total() << " impossible of "
            << profile.total() << '\n';
  EXPECT_GE(whole.total(), 0.99 * profile.total()) << profile.Without("<module>;alternate");
  EXPECT_LT(impossible.total(), 0.001 * profile.total()) << impossible;
  for (const char* chain : {"left;left_inner;spin", "right_key;spin", "produce;spin"}) {
    EXPECT_GT(whole.PercentWith(chain), 5) << chain << '\n' << whole;
  }
  EXPECT_EQ(whole.With("_PyEval_EvalFrameDefault").total(), 0) << whole;
  EXPECT_GT(Fetch({"--show-invisible"}).PercentWith("_PyEval_EvalFrameDefault"), 50);
  const std::string place = PlaceOf(kCases, "left line");
  EXPECT_THAT(Ctl({"annotate", "left_inner"}),
              ContainsRegex(" " + place.substr(place.find(':') + 1) + " .*left line"));
  EXPECT_THAT(Ctl({"fetch"}), ContainsRegex("Names +Python 3.[0-9]+t? functions and lines\n"));
  EXPECT_THAT(Status().targets(0).advice(), ::testing::IsEmpty());
}

TEST_P(PythonVersionTest, CodeThatComesAndGoesKeepsItsOwnNames) {
  const Folded profile = Sample({"churn"}, 2000);
  for (const std::string number : {"0", "1", "2"}) {
    const Folded leaf = profile.With("leaf" + number);
    EXPECT_GT(leaf.Complete().total(), 100) << profile;
    EXPECT_EQ(leaf.Complete().Without(absl::StrCat("made", number, ";leaf", number)).total(), 0)
        << leaf;
  }
  const v1::Profile message = FetchMessage();
  for (const v1::Function& function : message.functions()) {
    if (!function.name().starts_with("made")) continue;
    EXPECT_EQ(message.files(function.file()), "<text " + function.name().substr(4) + ">");
  }
}

TEST_P(PythonVersionTest, ADeepStackIsWholeToTheDepth) {
  const auto depth_of = [](const Folded::Frames& it) { return std::ranges::count(it, "descend"); };
  const Folded deep = Sample({"deep", "900"}, 400, {"--period=1ms", "--depth=1000"}).With("spin");
  EXPECT_GE(deep.With("<module>;deep;descend")
                .Where([&](auto& it) { return depth_of(it) == 901; })
                .total(),
            0.9 * deep.total());
  Ctl({"set", "--depth=100"});
  AwaitSamples(Status().samples_taken() + 50);
  Ctl({"clear"});
  AwaitSamples(100);
  const Folded cut = Fetch().With("spin");
  EXPECT_EQ(cut.Complete().total(), 0);
  EXPECT_EQ(cut.Where([&](auto& it) { return depth_of(it) > 100; }).total(), 0);
  EXPECT_GT(cut.Where([&](auto& it) { return depth_of(it) > 90; }).total(), 0);
}

TEST_P(PythonVersionTest, BlockedThreadsHaveTheirFramesAndTheGilATag) {
  Start({"threads"});
  WaitUntil("the nap",
            [&] { return Ctl({"stacks"}).find(PlaceOf(kCases, "nap line")) != std::string::npos; });
  const Folded waits = Fetch({"--kind=off-cpu", "--duration=500ms"});
  EXPECT_GT(waits.With("nap").Complete().total(), 0) << waits;
  EXPECT_EQ(waits.With("nap").With("GIL").total(), 0) << waits;
  const uint64_t for_the_gil = waits.With("GIL").With("alternate").total();
  EXPECT_EQ(for_the_gil > 0, !GetParam().ends_with('t')) << waits;
}

TEST_P(PythonVersionTest, ALeakHasItsPythonStack) {
  Start({"leak"}, {"--native-alloc"});
  WaitUntil("10 MB", [&] { return Fetch({"--kind=native-alloc", "--alloc=live"}).total() > 10e6; });
  const Folded live = Fetch({"--kind=native-alloc", "--alloc=live"});
  EXPECT_GE(live.Complete().With("<module>;leak;keep").total(), 0.9 * live.total()) << live;
}

using DebianPythonTest = PythonVersionTest;
INSTANTIATE_TEST_SUITE_P(, DebianPythonTest, ::testing::Values("debian"));

TEST_P(DebianPythonTest, CallsIntoCShowThoughTheInterpreterIsStripped) {
  // A copy without its build id finds no debug file.
  const std::string python = scratch_.PathOf("python3");
  OutputOf({"objcopy", "--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink",
            kDebians, python});
  Subprocess& program = StartReady({python, Install(kCases), "alternate"});
  AttachTo(program);
  program.Tell();
  AwaitSamples(500);
  const Folded profile = Fetch();
  EXPECT_EQ(profile.With("right_key").Complete().PercentWith("right;<built-in sorted>"), 100)
      << profile;
  EXPECT_EQ(profile.Complete().With("alternate").With("python3+0x*").total(), 0) << profile;
  EXPECT_GT(profile.With("Native;<built-in sorted>").total(), 0) << profile;
}

TEST_P(DebianPythonTest, NamesNeedNotBeAscii) {
  EXPECT_GE(Sample({"unicode"}, 500).PercentWith("unicode;größe_测试"), 90) << Fetch();
}

TEST_P(DebianPythonTest, ABriefChildHasItsFramesFromItsFirstSample) {
  const Folded running =
      Sample({"forks"}, 2000).Without("do_syscall_64").Without("[No User Stack]");
  EXPECT_GT(running.With("forks;brief_child;spin").total(), 500) << running;
  EXPECT_GE(running.Complete().With("<module>;forks").total(), 0.95 * running.total()) << running;
}

TEST_P(DebianPythonTest, AProgramIsReadAgainAfterItsExec) {
  Start({"again"});
  WaitUntil("the new program", [&] { return Fetch().With("alternate;left").total() > 100; });
}

TEST_P(DebianPythonTest, PageFaultsHavePythonStacks) {
  Start({"leak"});
  const Folded faults = Fetch({"--kind=event", "--event=page-faults", "--duration=200ms"});
  EXPECT_GT(faults.PercentWith("<module>;leak"), 50) << faults;
}

TEST_P(DebianPythonTest, UnderGunicornOneCommandFindsTheSlowLineAndOneTheLeak) {
  const std::string shop = "tests/runtimes/programs/shop.py";
  const std::string socket = scratch_.PathOf("shop.sock");
  Subprocess& server = Spawn({"gunicorn", "--bind=unix:" + socket, "--chdir",
                              std::filesystem::path(Install(shop)).parent_path(), "shop:app"});
  const Argv get = {"curl", "--silent", "--fail", "--output", "/dev/null", "--unix-socket", socket};
  WaitUntil("a page", [&] { return RunToEnd(get + Argv{"http://localhost/"}).status == 0; });
  Spawn(get + Argv{"--rate", "100/s", "http://localhost/[1-100000]"});
  EXPECT_THAT(OutputOf(Profd({"--pid", PidOf(server), "--duration=1s"})),
              ContainsRegex("Top lines[^\n]*\n[^\n]*dedupe +" + PlaceOf(shop, "slow line")));
  // A heap is tracked only in the process that is named.
  const std::string workers =
      ReadFile("/proc/" + PidOf(server) + "/task/" + PidOf(server) + "/children").value();
  const Argv once = {"--pid", workers.substr(0, workers.find(' ')), "--duration=1s"};
  const std::string live = scratch_.PathOf("live.folded");
  OutputOf(Profd(once + Argv{"--kind=native-alloc", "--alloc=live", "--alloc-interval=64K",
                             "--output", live}));
  const Folded leak(ReadFile(live).value());
  EXPECT_GT(leak.With("SyncWorker.handle_request;app;remember").total(), 0.8 * leak.total())
      << leak;
}

class PythonTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    REQUIRE_TEST_RUNTIMES();
  }

  Argv Chain(const std::string& option, const std::string& size) {
    return {TestRuntimes() + "/bin/python3.13", "-X", option,
            Install("tests/runtimes/programs/chain.py"), size};
  }

  // Each function is there once, and the interpreter is folded away.
  void ExpectWholeChain(const Folded& profile) {
    EXPECT_GE(PercentWhole(profile, {"<module>"}, {"outer", "Cart.middle", "leaf"}), 99) << profile;
    EXPECT_EQ(profile.With("leaf").Complete().PercentWith("<module>;outer;Cart.middle;leaf"), 100)
        << profile;
  }
};
WITH_BOTH_EVENTS(PythonTest);

using PythonPerThreadTest = PythonTest;
WITH_EVENTS(PythonPerThreadTest, "PerThread");

TEST_P(PythonTest, AChainIsWholeWithTheMap) {
  Profile(Chain("perf", "2"));
  ExpectWholeChain(FetchFresh(1000));
  EXPECT_GE(Fetch({"--frames=managed"}).Without("Kernel").PercentWith("Managed;<module>"), 90);
  const v1::Profile profile = FetchMessage();
  EXPECT_EQ(profile.processes(0).runtime(), "python");
  EXPECT_THAT(profile.files(FunctionNamed(profile, "leaf")->file()), EndsWith("/chain.py"));
}

TEST_P(PythonTest, AmongManagedFramesTheInterpretersTimeIsTheFunctionsOwn) {
  Profile(Chain("perf", "20000"));
  const Folded managed = FetchFresh(300, {"--frames=managed", "--vm-tag=Managed"});
  EXPECT_GE(managed.EndingIn("leaf").total(), 0.95 * managed.total()) << managed;
  EXPECT_GT(managed.total(), 200) << managed;
}

TEST_P(PythonPerThreadTest, AChainIsWholeWithTheDump) {
  const Subprocess& python = Profile(Chain("perf_jit", "2"));
  ExpectWholeChain(FetchFresh(1000));
  EXPECT_GT(Status().targets(0).jitdump().lines(), 0);
  unlink(("/tmp/jit-" + PidOf(python) + ".dump").c_str());
}

TEST_P(PythonTest, AForkedChildKeepsTheNamesThatItInherits) {
  Subprocess& python = StartReady(Chain("perf", "1000"));
  AttachTo(python);
  python.Tell("fork");
  ExpectWholeChain(FetchFresh(500));
  unlink(("/tmp/perf-" + std::to_string(Status().targets(1).pid()) + ".map").c_str());
}

TEST_P(PythonPerThreadTest, WithoutBpfNoRunningThreadIsGuessedAndTheRemedyIsNamed) {
  Profile({kDebians, Install(kCases), "threads"});
  AwaitChain("_PyEval_EvalFrameDefault");
  EXPECT_EQ(Fetch().With("alternate").total(), 0);
  for (const char* command : {"status", "fetch"}) {
    EXPECT_THAT(Prose({command}), HasSubstr("Run profd with sudo"));
    EXPECT_THAT(Prose({command}), Not(HasSubstr("-X perf")));
  }
  WaitUntil("the nap",
            [&] { return Ctl({"stacks"}).find(PlaceOf(kCases, "nap line")) != std::string::npos; });
}

TEST_P(PythonTest, TheDoctorSaysWhichNamesAProcessCanGive) {
  const Subprocess& python = StartReady(Chain("utf8", "1"));
  const std::string names = per_cpu() ? "Names: Python 3.13 functions and lines"
                                      : "functions and lines of blocked threads only";
  // The doctor runs the profd that lies beside it.
  Profd({});
  const std::string alone = Prose({"doctor", PidOf(python)});
  EXPECT_THAT(alone, HasSubstr(names));
  EXPECT_EQ(alone.find("`python -X perf`") == std::string::npos, per_cpu()) << alone;
  AttachTo(python);
  EXPECT_THAT(Prose({"doctor", PidOf(python)}), HasSubstr(names));
}

}  // namespace
}  // namespace profd::testing
