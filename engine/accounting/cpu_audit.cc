#include "engine/accounting/cpu_audit.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

namespace profd {
namespace {

// With less CPU time, even a process without a sample is within sampling error.
constexpr int kPeriodsForOwnAccount = 8;
constexpr int kMaxUnjudgedPeriods = 20'000;
// Of the variance of samples at random times. What remains is each thread's unfinished period.
constexpr double kVarianceOfCpuClocks = 0.05;
// Two counts of a family are not from one instant. A larger difference is not made up for later.
constexpr Duration kMaxOverbooking = std::chrono::milliseconds(50);

double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

void Extend(TimeRange& range, TimeRange other) {
  range = {std::min(range.from, other.from), std::max(range.until, other.until)};
}

}  // namespace

void CpuAccount::ForgetProgram() {
  --programs_;
  BequeathIfForgotten();
}

void CpuAccount::BequeathIfForgotten() {
  const std::shared_ptr<CpuAccount>& heir = Ancestor() != nullptr ? ancestor_ : root_;
  if (programs_ > 0 || heir == nullptr) return;
  heir->ledger_.Merge(std::exchange(ledger_, {}));
  heir->unsampled_ += std::exchange(unsampled_, {});
}

void CpuAccount::AddSample(Duration period, uint32_t stride) {
  unread_.sampled += period * stride;
  if (stride > 1) unread_.variance += Seconds(period * stride) * Seconds(period * (stride - 1));
}

void CpuAccount::ClearUnsampled() {
  unsampled_ = {};
  unjudged_ = {};
}

const std::shared_ptr<CpuAccount>& CpuAccount::Ancestor() {
  while (ancestor_ != nullptr && ancestor_->life_.until != MonoTime::max()) {
    ancestor_ = std::shared_ptr(ancestor_->ancestor_);
  }
  return ancestor_;
}

std::shared_ptr<CpuAccount> CpuAudit::Open(pid_t pid, std::shared_ptr<CpuAccount> parent,
                                           MonoTime time, bool is_new) {
  auto account = std::make_shared<CpuAccount>();
  account->root_pid_ = parent != nullptr ? parent->root_pid_ : pid;
  account->life_.from = time;
  if (!is_new) account->last_reading_ = clock_(pid).value_or(Duration::max());
  if (parent != nullptr) {
    account->root_ = parent->root_ != nullptr ? parent->root_ : parent;
    account->ancestor_ = std::move(parent);
  }
  return running_[pid] = account;
}

void CpuAudit::Close(pid_t pid, MonoTime time, std::optional<Duration> at_exit) {
  const auto node = running_.extract(pid);
  if (node.empty()) return;
  const std::shared_ptr<CpuAccount>& account = node.mapped();
  account->life_.until = time;
  Family& family = FamilyOf(account);
  std::optional<Duration> reading = clock_(pid);
  // A clock that went back is that of another process with the same id.
  if (!reading || *reading < account->last_reading_) {
    reading = at_exit;
    account->unread_.uncounted = kSchedulerLag;
  }
  if (reading && *reading >= account->last_reading_) return BookReading(account, *reading);
  family.unread += std::exchange(account->unread_, {});
  Extend(family.during, account->life_);
  family.common = family.common == nullptr ? account : CommonAncestor(family.common, account);
}

std::shared_ptr<CpuAccount> CpuAudit::CommonAncestor(std::shared_ptr<CpuAccount> first,
                                                     const std::shared_ptr<CpuAccount>& second) {
  absl::flat_hash_set<const CpuAccount*> line;
  for (CpuAccount* it = second.get(); it != nullptr; it = it->Ancestor().get()) line.insert(it);
  while (first != nullptr && !line.contains(first.get()))
    first = std::shared_ptr(first->Ancestor());
  if (first != nullptr) return first;
  return second->root_ != nullptr ? second->root_ : second;
}

CpuAudit::Family& CpuAudit::FamilyOf(const std::shared_ptr<CpuAccount>& member) {
  Family& family = families_[member->root_pid_];
  if (family.head == nullptr || member->root_ == nullptr) family.head = member;
  return family;
}

void CpuAudit::ReadClocks() {
  for (const auto& [pid, account] : running_) {
    account->reading_ = clock_(pid);
    if (!account->reading_) FamilyOf(account).awaits_close = true;
  }
}

void CpuAudit::BookReading(const std::shared_ptr<CpuAccount>& account, Duration reading) {
  CpuTally tally = std::exchange(account->unread_, {});
  tally.scheduled = reading - std::exchange(account->last_reading_, reading);
  if (tally.empty()) return;
  // A perf event's count of a family has stolen time in it, as the samples do.
  FamilyOf(account).booked += std::max(tally.scheduled, tally.sampled);
  Book(account, tally, account->life_);
}

void CpuAudit::Book(std::shared_ptr<CpuAccount> account, CpuTally tally, TimeRange during) {
  tally.variance += Seconds(tally.scheduled) * Seconds(sampling_.period) *
                    (sampling_.counts_cpu_time ? kVarianceOfCpuClocks : 1);
  while ((account->scheduled_ += tally.scheduled) < kPeriodsForOwnAccount * sampling_.period) {
    std::shared_ptr<CpuAccount> next = account->Ancestor();
    if (next == nullptr && account->life_.until != MonoTime::max()) next = account->root_;
    if (next == nullptr) break;
    account = std::move(next);
  }
  account->has_own_time_ = true;
  account->booked_ += tally;
  if (account->booked_during_) return Extend(*account->booked_during_, during);
  account->booked_during_ = during;
  with_bookings_.push_back(std::move(account));
}

// What the family has used beyond its members' readings was used by those that left none.
void CpuAudit::BookUnread(pid_t root, Family& family, std::optional<Duration> whole) {
  Duration missed{};
  if (whole) {
    Duration& unbooked = unbooked_[root];
    unbooked += *whole - family.booked - family.unread.sampled;
    if (family.common != nullptr) {
      missed = std::max(unbooked, Duration());
      unbooked = std::max(unbooked - missed, -kMaxOverbooking);
    } else if (!family.awaits_close) {
      unbooked = {};
    }
  }
  family.unread.scheduled = family.unread.sampled + missed;
  if (!family.unread.empty()) Book(family.common, family.unread, family.during);
}

void CpuAudit::AddToTotals(CpuAccount& account, bool had_losses) {
  const bool stands_out = IsRealGap(account.booked_, {sampling_.period, had_losses});
  if (!stands_out) account.unjudged_ += account.booked_;
  CpuTally real;
  if (stands_out) {
    real = account.booked_;
  } else if (IsRealGap(account.unjudged_, {sampling_.period})) {
    real = std::exchange(account.unjudged_, {});
  } else if (account.unjudged_.scheduled > kMaxUnjudgedPeriods * sampling_.period) {
    account.unjudged_ = {};
  }
  const Duration missed = std::max(real.gap(), Duration());
  account.unsampled_ += missed;
  unsampled_ += missed;
}

void CpuAudit::Reconcile(MonoTime now, const FamilyTimes& family_times, bool had_losses) {
  for (const auto& [pid, account] : running_) {
    if (!family_times.empty()) FamilyOf(account);
    // This lets go of the ancestors that have ended.
    account->Ancestor();
    const std::optional<Duration> reading = std::exchange(account->reading_, std::nullopt);
    if (reading && *reading >= account->last_reading_) BookReading(account, *reading);
  }
  for (auto& [root, family] : families_) {
    const auto found = family_times.find(root);
    const FamilyTime time = found != family_times.end() ? found->second : FamilyTime();
    BookUnread(root, family, time.whole);
    if (time.unseen > Duration()) Book(family.head, {time.unseen}, family.head->life_);
  }
  absl::erase_if(unbooked_, [&](const auto& it) { return !families_.contains(it.first); });
  families_.clear();

  for (const std::shared_ptr<CpuAccount>& account : with_bookings_) {
    TimeRange during = *std::exchange(account->booked_during_, std::nullopt);
    during.Intersect({reconciled_, now});
    account->ledger_.Add(during, account->booked_);
    AddToTotals(*account, had_losses);
    account->booked_ = {};
    account->BequeathIfForgotten();
  }
  with_bookings_.clear();
  reconciled_ = now;
}

}  // namespace profd
