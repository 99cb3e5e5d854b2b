#include "engine/accounting/cpu_audit.h"

#include <gtest/gtest.h>

#include <map>

namespace profd {
namespace {

using std::chrono::milliseconds;
using Account = std::shared_ptr<CpuAccount>;

class CpuAuditTest : public ::testing::Test {
 protected:
  Account Attach(pid_t pid, int past_ms = 0, const Account& parent = nullptr) {
    clocks_[pid] = milliseconds(past_ms);
    return audit_.Open(pid, parent, now_, /*is_new=*/false);
  }

  Account Fork(const Account& parent, pid_t pid) {
    clocks_[pid] = {};
    return audit_.Open(pid, parent, now_, /*is_new=*/true);
  }

  void Use(pid_t pid, CpuAccount& account, int cpu_ms, int samples) {
    now_ += milliseconds(cpu_ms);
    clocks_[pid] += milliseconds(cpu_ms);
    for (int i = 0; i < samples; ++i) account.AddSample(milliseconds(1), 1);
  }

  // It is reaped at once.
  void Exit(pid_t pid, bool leaves_its_time) {
    const Duration time = clocks_.extract(pid).mapped();
    audit_.Close(pid, now_, leaves_its_time ? std::optional(time) : std::nullopt);
  }

  void Reconcile(const FamilyTimes& family_times = {}) {
    now_ += milliseconds(1);
    audit_.ReadClocks();
    audit_.Reconcile(now_, family_times, /*had_losses=*/false);
  }

  static int64_t GapMs(const Account& account, TimeRange window = {}) {
    return account->ledger().Within(window).estimated.gap() / milliseconds(1);
  }

  MonoTime now_{std::chrono::seconds(1)};
  std::map<pid_t, Duration> clocks_;
  CpuAudit audit_{[this](pid_t pid) {
    return clocks_.contains(pid) ? std::optional(clocks_.at(pid)) : std::nullopt;
  }};
};

TEST_F(CpuAuditTest, EachProcessHasItsOwnAccountFromItsAttach) {
  const Account sleeper = Attach(1, /*past_ms=*/5000);
  const Account copier = Attach(2, /*past_ms=*/7000);
  Use(2, *copier, 1400, 100);
  Reconcile();
  EXPECT_EQ(GapMs(sleeper), 0);
  EXPECT_EQ(GapMs(copier), 1300);
  EXPECT_EQ(copier->unsampled(), milliseconds(1300));
  EXPECT_EQ(audit_.unsampled(), milliseconds(1300));
}

TEST_F(CpuAuditTest, TheTimeBeforeAnExitIsCountedAndLiesInTheProcesssLife) {
  const Account process = Attach(1);
  Use(1, *process, 300, 0);
  Exit(1, /*leaves_its_time=*/true);
  const MonoTime end = now_;
  now_ += milliseconds(700);
  Reconcile();
  EXPECT_EQ(GapMs(process, {.until = end}), 300);
}

TEST_F(CpuAuditTest, BriefChildrenAreJudgedTogetherWhicheverWereSampled) {
  audit_.set_sampling({.period = milliseconds(1)});
  const Account shell = Attach(1);
  for (pid_t pid = 100; pid < 600; ++pid) {
    const Account child = Fork(shell, pid);
    Use(pid, *child, 1, pid % 2 == 0 ? 2 : 0);
    Exit(pid, /*leaves_its_time=*/true);
  }
  Reconcile();
  EXPECT_EQ(shell->ledger().Within({}).measured.scheduled, milliseconds(500));
  EXPECT_EQ(GapMs(shell), 0);
  EXPECT_EQ(audit_.unsampled(), Duration());
}

TEST_F(CpuAuditTest, TheLagOfReadingsAtExitIsNoExcess) {
  const Account shell = Attach(1);
  for (pid_t pid = 100; pid < 600; ++pid) {
    Use(pid, *Fork(shell, pid), 1, 2);
    Exit(pid, /*leaves_its_time=*/true);
  }
  Reconcile();
  EXPECT_FALSE(IsRealGap(shell->ledger().Within({}).measured, {milliseconds(1)}));
}

TEST_F(CpuAuditTest, AForgottenChildLeavesItsGapToItsParent) {
  const Account shell = Attach(1);
  const Account child = Fork(shell, 2);
  // This one is kept, and outlasts its parent's account.
  const Account grandchild = Fork(child, 3);
  Exit(3, /*leaves_its_time=*/true);
  Use(2, *child, 400, 0);
  Exit(2, /*leaves_its_time=*/true);
  Reconcile();
  EXPECT_EQ(GapMs(shell), 0);
  EXPECT_EQ(GapMs(child), 400);
  child->ForgetProgram();
  EXPECT_EQ(GapMs(shell), 400);
  EXPECT_EQ(shell->unsampled(), milliseconds(400));
}

TEST_F(CpuAuditTest, SoDoesOneThatIsForgottenBeforeItsLastTimeIsBooked) {
  const Account shell = Attach(1);
  const Account child = Fork(shell, 2);
  Use(2, *child, 400, 0);
  Exit(2, /*leaves_its_time=*/true);
  child->ForgetProgram();
  Reconcile();
  EXPECT_EQ(GapMs(shell), 400);
}

TEST_F(CpuAuditTest, ALongHistoryNeitherHidesANewGapNorAddsToIt) {
  const Account process = Attach(1);
  for (int second = 0; second < 500; ++second) {
    Use(1, *process, 1000, 998);
    Reconcile();
  }
  EXPECT_EQ(audit_.unsampled(), Duration());
  Use(1, *process, 1000, 700);
  Reconcile();
  EXPECT_EQ(audit_.unsampled(), milliseconds(300));
}

TEST_F(CpuAuditTest, ABriefProcessKnowsThatItWasNotIdle) {
  audit_.set_sampling({.period = milliseconds(100)});
  const Account server = Attach(1);
  const Account worker = Fork(server, 2);
  Use(2, *worker, 500, 0);
  Reconcile();
  EXPECT_EQ(worker->time_passed_on(), milliseconds(500));
  EXPECT_EQ(server->time_passed_on(), Duration());
}

TEST_F(CpuAuditTest, TheFamilysCountStandsInForAChildThatLeftNone) {
  const Account server = Attach(1);
  const Account worker = Fork(server, 2);
  Use(1, *server, 100, 100);
  Use(2, *worker, 500, 200);
  Exit(2, /*leaves_its_time=*/false);
  Reconcile({{1, {.whole = milliseconds(600)}}});
  EXPECT_EQ(GapMs(server), 0);
  EXPECT_EQ(GapMs(worker), 300);
}

TEST_F(CpuAuditTest, SeveralSuchChildrenCountUnderTheirCommonAncestor) {
  const Account server = Attach(1);
  const Account shell = Fork(server, 2);
  for (const pid_t pid : {3, 4}) {
    Use(pid, *Fork(shell, pid), 100, 10);
    Exit(pid, /*leaves_its_time=*/false);
  }
  Reconcile({{1, {.whole = milliseconds(200)}}});
  EXPECT_EQ(GapMs(server), 0);
  EXPECT_EQ(GapMs(shell), 180);
}

TEST_F(CpuAuditTest, TheFamilysCountIsIgnoredWhileEveryClockCanBeRead) {
  const Account server = Attach(1);
  Use(1, *server, 500, 500);
  Reconcile({{1, {.whole = milliseconds(900)}}});
  Fork(server, 2);
  Exit(2, /*leaves_its_time=*/false);
  Reconcile({{1, {.whole = Duration()}}});
  EXPECT_EQ(GapMs(server), 0);
}

TEST_F(CpuAuditTest, ChildrenThatTheSamplerNeverSawCountUnderTheRoot) {
  audit_.set_sampling({.counts_cpu_time = true});
  const Account shell = Attach(1);
  const MonoTime attached = now_;
  Use(1, *shell, 50, 50);
  const Account sleeper = Fork(shell, 2);
  Exit(2, /*leaves_its_time=*/false);
  Reconcile({{1, {.unseen = milliseconds(200)}}});
  EXPECT_EQ(GapMs(shell, {.from = attached}), 200);
  EXPECT_EQ(GapMs(sleeper), 0);
}

TEST_F(CpuAuditTest, ThinningIsNoGap) {
  audit_.set_sampling({.counts_cpu_time = true});
  const Account process = Attach(1);
  Use(1, *process, 1000, 0);
  for (int i = 0; i < 12; ++i) process->AddSample(milliseconds(1), 64);
  Reconcile();
  EXPECT_EQ(GapMs(process), 232);
  EXPECT_EQ(audit_.unsampled(), Duration());
}

TEST_F(CpuAuditTest, ALineOfExitedParentsIsNotKept) {
  Account latest = Fork(Attach(1), 2);
  const std::weak_ptr<CpuAccount> first = latest;
  for (pid_t pid = 3; pid < 100; ++pid) {
    latest = Fork(latest, pid);
    Exit(pid - 1, /*leaves_its_time=*/true);
  }
  Reconcile();
  EXPECT_TRUE(first.expired());
}

}  // namespace
}  // namespace profd
