// A Go program is named and whole, however it was linked or stripped.

#include <gmock/gmock.h>

#include <array>
#include <csignal>

#include "base/io/file.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

class GoLayoutsTest : public ProfdTest {
 protected:
  std::string Build(const std::string& go, const std::string& source, const std::string& mode,
                    const std::string& link_flags) {
    const std::string output = scratch_.PathOf("program" + std::to_string(++built_));
    // Most of the time goes to compiling the runtime, which fewer collections make quicker.
    OutputOf({go, "build", "-buildmode=" + mode, "-ldflags=" + link_flags, "-o", output, source},
             {.environment = {"HOME=" + scratch_.path(), "CC=gcc", "CGO_ENABLED=1", "GOGC=400"}});
    return output;
  }

  void ExpectNamedAndWhole(const Argv& command) {
    Subprocess& program = StartReady(command);
    Ctl({"clear"});
    Ctl({"attach", PidOf(program)});
    AwaitSamples(100);
    program.Signal(SIGKILL);
    program.Wait();
    const Folded profile = Fetch({"--tags=none"});
    EXPECT_GE(profile.Complete().PercentWith("runtime.goexit*;main.compute;main.leaf"), 90)
        << profile;
    EXPECT_EQ(profile.With("[Collected]*").total(), 0) << profile;
  }

  void ExpectEveryLayoutWorks(const std::string& go) {
    const std::string with_c = Install("tests/field/programs/spin.go");
    // Go's own linker takes no C.
    std::string text = ReadFile(with_c).value();
    const std::string import = "import \"C\"";
    const std::string pure =
        scratch_.Write("pure.go", text.erase(text.find(import), import.size()));
    StartDaemon({"--period=250us"});
    for (const auto& [source, mode, flags] : std::vector<std::array<std::string, 3>>{
             {pure, "exe", "-s -w"},
             {pure, "pie", "-s -w"},
             {with_c, "exe", "-linkmode=external"},
             {with_c, "pie", "-linkmode=external -s -w"},
             {with_c, "pie", "-linkmode=external -extldflags=-fuse-ld=lld -s -w"},
             {with_c, "c-shared", "-s -w"}}) {
      SCOPED_TRACE(::testing::Message() << mode << " " << flags);
      const std::string file = Build(go, source, mode, flags);
      const Argv command =
          mode == "c-shared" ? Argv{Install("tests/field/runs_go"), file} : Argv{file};
      OutputOf({"strip", file});
      ExpectNamedAndWhole(command);
      SCOPED_TRACE("without section headers");
      OutputOf({"llvm-objcopy-22", "--strip-sections", file});
      ExpectNamedAndWhole(command);
    }
  }

 private:
  int built_ = 0;
};

TEST_F(GoLayoutsTest, DebiansGo) { ExpectEveryLayoutWorks("go"); }

TEST_F(GoLayoutsTest, Go126) {
  const char* runtimes = getenv("PROFD_TEST_RUNTIMES");
  SKIP_UNLESS(runtimes != nullptr && *runtimes != '\0',
              "needs Go 1.26: install micromamba or conda");
  ExpectEveryLayoutWorks(std::string(runtimes) + "/go/bin/go");
}

}  // namespace
}  // namespace profd::testing
