// The writes that the real profd makes to a target, as the kernel sees them.

#include <elf.h>
#include <sys/stat.h>

#include <csignal>

#include "base/proc_text.h"
#include "tests/harm/harm_fixture.h"
#include "tests/harm/write_watch.h"

namespace profd::testing {
namespace {

using WritesTest = HarmFixtureWith<Build>;

// `changes` is how many bytes of code they are known to have changed.
void ExpectNoneCouldTear(const std::vector<WatchedWrite>& writes, size_t changes) {
  size_t seen = 0;
  for (const WatchedWrite& write : writes) {
    EXPECT_FALSE(write.could_tear) << write.changed_bytes << " bytes changed at " << std::hex
                                   << write.address << " while a thread could run";
    if (write.touches_segment) seen += write.changed_bytes;
  }
  EXPECT_GT(changes, 0U);
  EXPECT_GE(seen, changes) << "the code was changed in a way that was not watched";
}

TEST_P(WritesTest, NoneCanTear) {
  HeapTarget& target =
      StartAwkward({"thread spin", "thread work", "thread epoll", "thread threads"}, GetParam());
  WriteWatch watch(Profd({"--pid", PidOf(target)}), spawn_options_, target.pid());
  watch.process().Await("profd: ready");
  // The second round finds the agent there, and ends with profd's exit.
  for (const bool exits : {false, true}) {
    TurnOn(target);
    const size_t changes = LoadedImage(target.pid()).ChangedCode().size();
    ExpectNoneCouldTear(watch.TakeWrites(), changes);
    if (exits) {
      watch.process().Signal(SIGTERM);
      WaitUntil("profd's exit", [&] { return !watch.process().running(); });
    } else {
      TurnOff();
    }
    ExpectNoneCouldTear(watch.TakeWrites(), changes);
    EXPECT_FALSE(IsHooked(target.pid()));
    target.Run("check");
  }
}

WITH_EVERY_BUILD(WritesTest);

using WriteWatchTest = HarmFixture;

// Both tools write to the unused bytes of the ELF header.
TEST_F(WriteWatchTest, TellsAWriteThatCouldTearFromOneThatCannot) {
  const HeapTarget& target = StartAwkward({"thread spin"});
  const std::string address =
      std::to_string(LoadedImage(target.pid()).segments().front().range.start + EI_PAD);
  const auto could_tear = [&](const Argv& command) {
    WriteWatch watch(command, spawn_options_, target.pid());
    WaitUntil("its exit", [&] { return !watch.process().running(); });
    const std::vector<WatchedWrite> writes = watch.TakeWrites();
    EXPECT_FALSE(writes.empty()) << watch.process().err();
    return std::ranges::any_of(writes, &WatchedWrite::could_tear);
  };
  const auto dd = [&](const std::string& bytes) {
    return Argv{"dd",
                "if=" + scratch_.Write("bytes", bytes),
                "of=/proc/" + PidOf(target) + "/mem",
                "seek=" + address,
                "oflag=seek_bytes",
                "conv=notrunc"};
  };
  EXPECT_TRUE(could_tear(dd("ab")));
  EXPECT_FALSE(could_tear(dd("ac")));
  EXPECT_FALSE(could_tear({"gdb", "--batch", "--nx", "--readnever", "--pid", PidOf(target), "--ex",
                           "set *(int*)" + address + " = -1"}));
}

// Root's daemon tracks a process for an ordinary user, who then loses the right to trace it.
class RightsTest : public HarmFixture {
 protected:
  void SetUp() override {
    HarmFixture::SetUp();
    REQUIRE_ROOT();
    SKIP_UNLESS(YamaScope() == 0, "with Yama, root's daemon tracks no heap for another user");
    spawn_options_.user = kNobody;
    target_ = &StartAwkward();
    spawn_options_.user.reset();
    watch_.emplace(Profd({}), spawn_options_, target_->pid());
    watch_->process().Await("profd: ready");
    ASSERT_EQ(AsUser({"attach", PidOf(*target_)}).status, 0);
    const Outcome fetched = FetchAsUser();
    ASSERT_EQ(AllocateUntilSampled(*target_), "") << fetched.err;
    ASSERT_FALSE(watch_->TakeWrites().empty());
  }

  Outcome AsUser(const Argv& arguments) { return RunToEnd(Profctl(arguments), {.user = kNobody}); }

  Outcome FetchAsUser() {
    return AsUser({"fetch", "--kind=native-alloc", "--duration=50ms", "--pid", PidOf(*target_)});
  }

  void AskAgainAsUser() {
    AsUser({"set", "--native-alloc=off"});
    AsUser({"set", "--native-alloc=on"});
    FetchAsUser();
  }

  // Runs a copy of the program that belongs to root and has this mode. Returns its effective user.
  std::string Exec(mode_t mode) {
    const std::string path = Install(kAwkward, "privileged");
    chmod(path.c_str(), mode);
    target_->Tell("exec " + path);
    return target_->Await("effective user ");
  }

  void ExpectNewProgramUntouched() {
    WaitUntil("profd to give up the new program", [&] {
      const v1::Heap::State state = HeapOf(*target_).state();
      return state == v1::Heap::REFUSED || state == v1::Heap::STOPPED || IsHooked(target_->pid());
    });
    ASSERT_FALSE(IsHooked(target_->pid()));
    AskAgainAsUser();
    EXPECT_FALSE(IsHooked(target_->pid()));
    EXPECT_FALSE(HasAgent(target_->pid()));
    // A write through the old program's /proc/PID/mem would reach nothing, but is not needed
    // either.
    EXPECT_EQ(watch_->TakeWrites().size(), 0U);
  }

  HeapTarget* target_ = nullptr;
  std::optional<WriteWatch> watch_;
};

TEST_F(RightsTest, ASetuidProgramIsNotWrittenTo) {
  SKIP_UNLESS(Exec(04755) == "0", "the scratch directory is mounted nosuid");
  ExpectNewProgramUntouched();
}

TEST_F(RightsTest, AProgramThatTheUserMayNotReadIsNotWrittenTo) {
  Exec(0711);
  ExpectNewProgramUntouched();
}

TEST_F(RightsTest, AnOrdinaryProgramIsStillFollowed) {
  Exec(0755);
  WaitUntil("the hooks", [&] { return IsHooked(target_->pid()); });
}

TEST_F(RightsTest, AProcessThatMakesItselfUndumpableIsNotWrittenTo) {
  target_->Run("restrict undumpable");
  AskAgainAsUser();
  AsUser({"detach", PidOf(*target_)});
  target_->Run("allocate");
  EXPECT_EQ(watch_->TakeWrites().size(), 0U);
}

}  // namespace
}  // namespace profd::testing
