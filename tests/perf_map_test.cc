// Generated code is named from the perf map that its process writes.

#include <absl/strings/str_format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "base/text.h"
#include "tests/support/harness.h"
#include "tests/support/sampled.h"

namespace profd::testing {
namespace {

using ::testing::HasSubstr;

class PerfMapTest : public BothEventsTest {
 protected:
  void StartJit() {
    jit_ = &StartProgram("jit");
    a_ = std::stoull(jit_->Await("code at "), nullptr, 16);
    b_ = a_ + 0x40;
    c_ = a_ + 0x80;
    path_ = "/tmp/perf-" + PidOf(*jit_) + ".map";
    unlink(path_.c_str());
  }

  void Append(const std::string& text) { std::ofstream(path_, std::ios::app) << text; }

  std::string WholeMap() const {
    return absl::StrFormat("%x 40 a\n%x 40 b\n%x 40 c\n", a_, b_, c_);
  }

  void RunJit() {
    jit_->Tell();
    jit_->Await("finished run " + std::to_string(++runs_));
  }

  void ExpectRefusal(const std::string& reason) {
    AttachTo(*jit_);
    RunJit();
    EXPECT_THAT(Status().targets(0).code_map().refusal(), HasSubstr(reason));
    EXPECT_GE(Fetch().PercentWith("main;enter;[Collected]*"), 95) << Fetch();
  }

  Subprocess* jit_ = nullptr;
  uint64_t a_ = 0, b_ = 0, c_ = 0;
  std::string path_;
  int runs_ = 0;
};
WITH_BOTH_EVENTS(PerfMapTest);

using PerfMapPerThreadTest = PerfMapTest;
WITH_EVENTS(PerfMapPerThreadTest, "PerThread");

TEST_P(PerfMapTest, EveryInstructionOfGeneratedCodeHasItsCaller) {
  StartJit();
  Append(WholeMap());
  AttachTo(*jit_, {"--period=200us", "--stack-copy=4K"});
  RunJit();
  const Folded profile = Fetch();
  const Folded in_c = profile.EndingIn("c");
  EXPECT_GE(in_c.total(), 100);
  EXPECT_EQ(in_c.Complete().With("main;enter;a;b;c").total(), in_c.total()) << in_c;
  EXPECT_EQ(profile.With("b").PercentWith("main;enter;a;b"), 100) << profile;
  EXPECT_GE(profile.Without("Kernel").PercentWith("Managed;_start"), 80) << profile;
}

TEST_P(PerfMapPerThreadTest, GoodLinesAreUsedAndBadOnesCounted) {
  StartJit();
  AttachTo(*jit_);
  Append(absl::StrFormat("0x%X 0x40 first; \"quoted\" \x1b[2J\r\n\n", a_));
  Append("not a line\n12345\n-1 10 negative\nffffffffffffffff 10 wraps\n");
  Append(absl::StrFormat("%x\t40\tbad\xff\xfeutf8\n", b_));
  Append(absl::StrFormat("%x 40 raw\nnewline\n", c_));
  RunJit();

  const std::string folded = Ctl({"fetch", "--format=folded"});
  EXPECT_GT(Folded(folded).With("enter;first_ \"quoted\" _[2J;bad\uFFFD\uFFFDutf8;raw").total(), 0)
      << folded;
  EXPECT_EQ(Status().targets(0).code_map().malformed_lines(), 5);
  for (const char* format : {"text", "folded", "json", "timeline"}) {
    const std::string output = Ctl({"fetch", "--format", format});
    EXPECT_EQ(output, ValidUtf8(output)) << format;
    EXPECT_EQ(output.find('\x1b'), std::string::npos) << format;
  }
  const std::string json = scratch_.Write("profile.json", Ctl({"fetch", "--format=json"}));
  const char* names = "require(process.argv[1]).codes.map(it => it.code.name).join('|')";
  EXPECT_THAT(OutputOf({"node", "-p", names, json}), HasSubstr("first; \"quoted\" \x1b[2J"));
}

TEST_P(PerfMapPerThreadTest, ALineWrittenInTwoHalvesGivesTheWholeName) {
  StartJit();
  AttachTo(*jit_);
  Append(absl::StrFormat("%x 40 first_half", a_));
  RunJit();
  EXPECT_EQ(Fetch().With("first_half*").total(), 0);
  Append("_second_half\n");
  EXPECT_GE(Fetch().PercentWith("enter;first_half_second_half"), 95) << Fetch();
}

TEST_P(PerfMapTest, AReusedAddressKeepsEachOwnersSamples) {
  StartJit();
  Append(absl::StrFormat("%x 40 overwritten_before_the_attach\n", a_) + WholeMap());
  AttachTo(*jit_, kDenseSampling);
  RunJit();
  Status();
  Append(absl::StrFormat("%x 40 new_a\n", a_));
  Status();
  RunJit();
  const Folded profile = Fetch();
  EXPECT_TRUE(HasShare(profile, "enter;a;b", 50));
  EXPECT_TRUE(HasShare(profile, "enter;new_a;b", 50));
}

TEST_P(PerfMapTest, CodeThatWasReplacedWhileProfdWasStoppedGetsNoLaterSample) {
  StartJit();
  Append(WholeMap());
  const Subprocess& daemon = AttachTo(*jit_, {"--period=5ms"});
  RunJit();
  Ctl({"clear"});
  daemon.Signal(SIGSTOP);
  Append(absl::StrFormat("%x 40 new_a\n", a_));
  RunJit();
  // The file's time now tells nothing of the line before.
  Append("10 10 elsewhere\n");
  daemon.Signal(SIGCONT);
  const Folded profile = Fetch();
  EXPECT_GE(profile.With("b").total(), 20) << profile;
  EXPECT_EQ(profile.With("a").total(), 0) << profile;
}

TEST_P(PerfMapPerThreadTest, UnnamedCodeIsCollectedAndTheProfileSaysWhatToDo) {
  StartJit();
  AttachTo(*jit_);
  RunJit();
  const std::string name = absl::StrFormat("[Collected] [%x, %x)", a_, a_ + 4096);
  EXPECT_GE(Fetch().Without("Kernel").PercentWith("Managed;_start;*;*;main;enter;" + name), 80)
      << Fetch();
  EXPECT_THAT(Ctl({"fetch"}), HasSubstr("--perf-basic-prof"));
}

TEST_P(PerfMapPerThreadTest, AMapFromAnEarlierProcessIsNotUsed) {
  StartJit();
  Append(WholeMap());
  OutputOf({"touch", "--date=1 hour ago", path_});
  ExpectRefusal("earlier process");
}

TEST_P(PerfMapTest, AFifoIsNotOpened) {
  StartJit();
  ASSERT_EQ(mkfifo(path_.c_str(), 0666), 0);
  ExpectRefusal("not a regular file");
}

TEST_P(PerfMapTest, ALinkIsNotFollowed) {
  StartJit();
  ASSERT_EQ(symlink(scratch_.Write("map", WholeMap()).c_str(), path_.c_str()), 0);
  ExpectRefusal("symbolic link");
}

TEST_P(PerfMapTest, AThirdUsersMapIsNotUsed) {
  REQUIRE_ROOT();
  StartJit();
  Append(WholeMap());
  ASSERT_EQ(chown(path_.c_str(), 4242, 4242), 0);
  ExpectRefusal("user 4242");
}

TEST_P(PerfMapPerThreadTest, MillionsOfLinesOverFewAddressesGiveCurrentNamesInBoundedMemory) {
  StartJit();
  AttachTo(*jit_);
  const uint64_t resident = Status().resident_bytes();
  constexpr int kLinesPerBatch = 100'000;
  for (int batch = 0; batch < 20; ++batch) {
    std::string lines;
    for (int i = 0; i < kLinesPerBatch; ++i) {
      absl::StrAppendFormat(&lines, "%x 40 version_%d_%d\n", a_ + i % 1000 * 0x40, batch, i);
    }
    Append(lines);
    EXPECT_EQ(Status().targets(0).code_map().lines(), (batch + 1) * kLinesPerBatch);
  }
  RunJit();
  EXPECT_GE(Fetch().PercentWith("enter;version_19_99000;version_19_99001"), 95) << Fetch();
  EXPECT_LT(Status().resident_bytes(), resident + (24 << 20));
}

TEST_P(PerfMapPerThreadTest, ALaterMappingOverPublishedCodeLeavesItsName) {
  StartJit();
  AttachTo(*jit_);
  Append(WholeMap());
  RunJit();
  jit_->Tell("protect");
  jit_->Await("finished run 2");
  EXPECT_GE(Fetch().PercentWith("enter;a;b"), 95) << Fetch();
}

}  // namespace
}  // namespace profd::testing
