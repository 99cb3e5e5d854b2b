#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "collector/family_time.h"
#include "engine/accounting/cpu_gap.h"

namespace profd {

// One process's CPU time, by the scheduler and by its samples, through all its programs.
//
// Until a process has run for some periods, its time goes to an ancestor's account. Whether such a
// process has a sample is luck, and those without one are forgotten, so only their sum can be
// judged.
class CpuAccount {
 public:
  // Each program of the process uses the account. When the last has been forgotten, the account's
  // history passes to an ancestor.
  void AddProgram() { ++programs_; }
  void ForgetProgram();

  // It was kept as one of `stride` samples.
  void AddSample(Duration period, uint32_t stride);

  // These are as of the last Reconcile. The last is since the start or the last clear.
  Duration cpu_time() const { return last_reading_; }
  const CpuLedger& ledger() const { return ledger_; }
  Duration unsampled() const { return unsampled_; }
  void ClearUnsampled();
  // What it has used, if that was so little that it went to an ancestor's account.
  Duration time_passed_on() const { return has_own_time_ ? Duration() : scheduled_; }

 private:
  friend class CpuAudit;

  // The nearest that is running, or null.
  const std::shared_ptr<CpuAccount>& Ancestor();

  void BequeathIfForgotten();

  int programs_ = 1;
  pid_t root_pid_ = 0;
  // Both are null for an attached process.
  std::shared_ptr<CpuAccount> ancestor_;
  std::shared_ptr<CpuAccount> root_;
  TimeRange life_;
  Duration last_reading_{};
  std::optional<Duration> reading_;
  // The samples since the last reading.
  CpuTally unread_;
  // With that of the descendants that have used this account.
  Duration scheduled_{};
  bool has_own_time_ = false;
  // Booked since the last Reconcile, and when it was used.
  CpuTally booked_;
  std::optional<TimeRange> booked_during_;
  // Since the last real gap, or for so short a time that a new one would stand out.
  CpuTally unjudged_;
  Duration unsampled_{};
  CpuLedger ledger_;
};

// Compares every process's samples with the scheduler's count of its CPU time. Owned by the ingest
// thread.
class CpuAudit {
 public:
  using Clock = std::function<std::optional<Duration>(pid_t)>;

  // See SamplerInfo.
  struct Sampling {
    Duration period = std::chrono::milliseconds(1);
    bool counts_cpu_time = false;
  };

  explicit CpuAudit(Clock clock) : clock_(std::move(clock)) {}

  void set_sampling(const Sampling& sampling) { sampling_ = sampling; }

  // `parent` is null for the root of a family. The CPU time so far counts only if it `is_new`.
  std::shared_ptr<CpuAccount> Open(pid_t pid, std::shared_ptr<CpuAccount> parent, MonoTime time,
                                   bool is_new);
  // `at_exit` serves if its clock has gone.
  void Close(pid_t pid, MonoTime time, std::optional<Duration> at_exit);

  // The samples up to this moment must be added between these two calls.
  void ReadClocks();
  // See GapRules for `had_losses`.
  void Reconcile(MonoTime now, const FamilyTimes& family_times, bool had_losses);

  // Of all processes, since the start or the last clear.
  Duration unsampled() const { return unsampled_; }
  void ClearUnsampled() { unsampled_ = {}; }

 private:
  // What a family has done since the last Reconcile.
  struct Family {
    // The root, or another member if that ended earlier.
    std::shared_ptr<CpuAccount> head;
    Duration booked{};
    // The processes that ended without a last reading: their samples, their time, and the nearest
    // account that all of them belong to.
    CpuTally unread;
    TimeRange during{MonoTime::max(), {}};
    std::shared_ptr<CpuAccount> common;
    // A member is gone, and has yet to be closed.
    bool awaits_close = false;
  };

  static std::shared_ptr<CpuAccount> CommonAncestor(std::shared_ptr<CpuAccount> first,
                                                    const std::shared_ptr<CpuAccount>& second);
  Family& FamilyOf(const std::shared_ptr<CpuAccount>& member);
  void BookReading(const std::shared_ptr<CpuAccount>& account, Duration reading);
  void Book(std::shared_ptr<CpuAccount> account, CpuTally tally, TimeRange during);
  void AddToTotals(CpuAccount& account, bool had_losses);
  void BookUnread(pid_t root, Family& family, std::optional<Duration> whole);

  const Clock clock_;
  Sampling sampling_;
  absl::flat_hash_map<pid_t, std::shared_ptr<CpuAccount>> running_;
  absl::flat_hash_map<pid_t, Family> families_;
  // By root: how far the family's time is ahead of what has been booked.
  absl::flat_hash_map<pid_t, Duration> unbooked_;
  std::vector<std::shared_ptr<CpuAccount>> with_bookings_;
  MonoTime reconciled_;
  Duration unsampled_{};
};

}  // namespace profd
