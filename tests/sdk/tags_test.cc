// Tags and code from the SDK, through the daemon, over the life of a process.

#include <signal.h>

#include <algorithm>

#include "base/io/file.h"
#include "tests/support/harness.h"

namespace profd::testing {
namespace {

class SdkTags : public BothEventsTest {
 protected:
  Subprocess& RunTagger(const std::string& mode, const std::string& name = "tagger") {
    Subprocess& tagger = StartReady({Install("tests/sdk/" + name), mode});
    AttachTo(tagger, {"--period=250us"});
    tagger.Tell();
    return tagger;
  }

  Folded AwaitStacks(const std::vector<std::string>& chains) {
    WaitUntil("100 samples in each of " + ::testing::PrintToString(chains), [&] {
      const Folded profile = Fetch({"--tags=user"});
      return std::ranges::all_of(chains, [&](auto& it) { return profile.With(it).total() >= 100; });
    });
    return Fetch({"--tags=user"});
  }

  static void ExpectEachFunctionUnderItsTag(const Folded& profile) {
    for (const std::string tag : {"Left", "Right", "Default"}) {
      const Folded others = profile.With("In" + tag).Without(tag);
      EXPECT_EQ(others.total(), 0) << others;
    }
  }
};
WITH_BOTH_EVENTS(SdkTags);

TEST_P(SdkTags, AreExactFromTheFirstUseAfterTheAttach) {
  RunTagger("threads");
  ExpectEachFunctionUnderItsTag(AwaitStacks({"InLeft", "InRight", "InDefault"}));
  const v1::GetStatusResponse status = Status();
  EXPECT_EQ(status.targets(0).tag_source(), v1::TAG_SOURCE_SDK);
  EXPECT_EQ(status.losses().unknown_tags(), 0);
  EXPECT_EQ(FetchMessage().processes(0).tag_source(), v1::TAG_SOURCE_SDK);
}

TEST_P(SdkTags, AreFoundWithoutTheAnnouncement) {
  RunTagger("unannounced");
  const Folded profile = AwaitStacks({"Left", "Right"});
  EXPECT_EQ(profile.With("Left").With("InRight").total(), 0) << profile;
}

TEST_P(SdkTags, ALateAttachAndAChildKnowTheCurrentTagsAndCode) {
  RunTagger("fork");
  const Folded profile = AwaitStacks({"old", "new"});
  EXPECT_EQ(profile.With("old").PercentWith("settled"), 100) << profile;
  EXPECT_EQ(profile.With("new").PercentWith("parent"), 100) << profile;
  EXPECT_EQ(profile.With("[Collected]*").total(), 0) << profile;
  EXPECT_EQ(Fetch({"--tags=vm"}).With("old").Complete().PercentWith("Managed"), 100);
}

TEST_P(SdkTags, AnOverrunIsUnknownAndCountedButNeverWrong) {
  const Subprocess& tagger = RunTagger("fast", "tagger_with_few_logs");
  AwaitStacks({"Left", "Right", "[Unknown Tag]"});
  tagger.Signal(SIGKILL);
  WaitUntil("its exit", [&] { return Status().targets(0).state() == v1::Target::EXITED; });
  const Folded profile = Fetch({"--tags=user"});
  ExpectEachFunctionUnderItsTag(profile.Without("[Unknown Tag]"));
  EXPECT_EQ(Status().losses().unknown_tags(), profile.With("[Unknown Tag]").total());
}

TEST_P(SdkTags, AProgramThatIsGoneBeforeItIsReadHasUnknownTags) {
  Subprocess& tagger = StartReady({Install("tests/sdk/tagger"), "brief"});
  const Subprocess& daemon = AttachTo(tagger);
  daemon.Signal(SIGSTOP);
  tagger.Tell();
  tagger.Wait();
  daemon.Signal(SIGCONT);
  EXPECT_EQ(Fetch({"--tags=user"}).With("InLeft").PercentWith("[Unknown Tag]"), 100);
  EXPECT_GT(Status().losses().unknown_tags(), 0);
}

TEST_P(SdkTags, TwoDaemonsWatchAtOnceAndOneMayDie) {
  Subprocess& tagger = StartReady({Install("tests/sdk/tagger"), "plain"});
  const Subprocess& first = AttachTo(tagger, {"--period=250us"});
  tagger.Tell();
  const std::string first_socket = std::exchange(socket_, scratch_.PathOf("second.sock"));
  AttachTo(tagger, {"--period=250us"});
  const std::string second_socket = std::exchange(socket_, first_socket);
  ExpectEachFunctionUnderItsTag(AwaitStacks({"InLeft", "InRight"}));
  first.Signal(SIGKILL);
  socket_ = second_socket;
  Ctl({"clear"});
  ExpectEachFunctionUnderItsTag(AwaitStacks({"InLeft", "InRight"}));
}

TEST_P(SdkTags, AreExactInPidAndTimeNamespaces) {
  Argv command = {"/usr/bin/unshare", "--user", "--pid", "--time", "--monotonic=86400", "--fork"};
  SKIP_UNLESS(RunToEnd(command + Argv{"true"}, spawn_options_).status == 0,
              "this user may not create namespaces");
  const Subprocess& outer = StartReady(command + Argv{Install("tests/sdk/tagger"), "threads"});
  const std::string pid = PidOf(outer);
  const int inner = std::stoi(ReadFile("/proc/" + pid + "/task/" + pid + "/children").value());
  StartDaemon({"--pid", std::to_string(inner), "--period=250us"});
  outer.Tell();
  ExpectEachFunctionUnderItsTag(AwaitStacks({"InLeft", "InRight", "InDefault"}));
}

}  // namespace
}  // namespace profd::testing
