#include "engine/quota/quota.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMebi = size_t{1} << 20;
// Each further stretch of debt halves the rate of samples.
constexpr Duration kDebtPerHalving = milliseconds(20);
constexpr Duration kMaxEventDebt = milliseconds(30);
constexpr auto kAdviceMemory = std::chrono::minutes(10);

constexpr size_t Index(auto value) { return static_cast<size_t>(value); }

}  // namespace

ResourceLimits LimitsFor(size_t max_descriptors) {
  const size_t processes = std::min<size_t>(32768, max_descriptors / 4);
  const size_t files = std::min<size_t>(65536, max_descriptors / 4);
  return {{{.assured = 64, .each = std::min<size_t>(8192, processes / 2), .all = processes},
           {.assured = 256, .each = std::min<size_t>(4096, files / 2), .all = files},
           {.assured = kMebi, .each = 128 * kMebi, .all = 512 * kMebi},
           {.assured = 0, .each = max_descriptors / 16, .all = max_descriptors / 8}}};
}

// A ring holds about 170 ms of samples beyond its wakeup. Others lose none if one group cannot
// hold up the thread for so long.
QuotaTable::Terms QuotaTable::terms() const {
  if (running_ <= 1) return {{0.8, milliseconds(1000)}, milliseconds(1000)};
  return {
      {std::min(0.4, 0.6 / static_cast<double>(std::max<size_t>(debts_, 1))), milliseconds(125)},
      milliseconds(80)};
}

std::shared_ptr<Quota> QuotaTable::Create(const Quota* origin) {
  auto quota = std::make_shared<Quota>(*this, QuotaId{++last_id_});
  for (size_t work = 0; origin != nullptr && work < quota->time_.size(); ++work) {
    quota->time_[work].TakeOverDebt(origin->time_[work]);
  }
  quotas_.push_back(quota);
  return quota;
}

void QuotaTable::Review(MonoTime now) {
  thread_.Check();
  const auto is_gone = [](const auto& it) { return it.expired(); };
  std::erase_if(quotas_, is_gone);
  debts_ = 0;
  for (const std::weak_ptr<Quota>& each : quotas_) {
    const std::shared_ptr<Quota> quota = each.lock();
    // One that is held to its share is in and out of debt.
    for (const TimeBudget& time : quota->time_) debts_ += time.paid_until() > now - kMaxEventDebt;
    quota->Adjust(Resource::kFiles, std::erase_if(quota->files_, is_gone), 0);
  }
}

void QuotaTable::ForEach(absl::FunctionRef<void(const Quota&)> visit) const {
  for (const std::weak_ptr<Quota>& each : quotas_) {
    if (const std::shared_ptr<Quota> quota = each.lock()) visit(*quota);
  }
}

Quota::~Quota() { Adjust(Resource::kFiles, files_.size(), 0); }

void Quota::Charge(Work work, Duration cost, MonoTime now) {
  time_[Index(work)].Charge(cost, now, all_.terms().time);
}

uint32_t Quota::Stride(MonoTime now) const {
  const Duration debt = Debt(Work::kSamples, now);
  if (debt <= Duration()) return 1;
  return std::min(uint32_t{2} << std::min<int64_t>(debt / kDebtPerHalving, 16), kLongestStride);
}

bool Quota::IsOverBudget(MonoTime now) const { return Debt(Work::kEvents, now) > kMaxEventDebt; }

IoDeadline Quota::NewDeadline() const { return {IoKey::Of(id_), max_slice()}; }

Duration Quota::max_slice() const { return all_.terms().max_slice; }

bool Quota::HasRoom(Resource resource, size_t more) const {
  const ResourceLimit& limit = all_.limit(resource);
  const size_t wanted = held_[Index(resource)] + more;
  return wanted <= limit.assured ||
         (wanted <= limit.each && all_.held_[Index(resource)] + more <= limit.all);
}

void Quota::Adjust(Resource resource, size_t from, size_t to) {
  size_t& held = held_[Index(resource)];
  if (resource == Resource::kProcesses) all_.running_ += (held + to - from > 0) - (held > 0);
  held += to - from;
  all_.held_[Index(resource)] += to - from;
}

void Quota::AddFile(std::weak_ptr<const void> file) {
  files_.push_back(std::move(file));
  Adjust(Resource::kFiles, 0, 1);
}

void Quota::Drop(uint64_t Drops::* count) {
  all_.thread_.Check();
  ++(drops_.*count);
  ++(all_.drops_.*count);
}

void Quota::Note(Excess excess) { last_excess_[Index(excess)] = work_clock().Now(); }

WorkClock& Quota::work_clock() const {
  all_.thread_.Check();
  return all_.work_clock_;
}

std::vector<std::string> Quota::Advice() const {
  const auto is_recent = [&](Excess excess) {
    const MonoTime last = last_excess_[Index(excess)];
    return last != MonoTime() && work_clock().Now() - last < kAdviceMemory;
  };
  const auto most = [&](Resource resource) {
    const ResourceLimit& limit = all_.limit(resource);
    return absl::StrCat("(", FormatCount(std::max(limit.assured, limit.each)), " for one service, ",
                        FormatCount(limit.all), " for all)");
  };
  std::vector<std::string> advice;
  if (is_recent(Excess::kSampleTime)) {
    advice.emplace_back(
        "Its stacks took more than its share of profd's time, so some samples were passed over at "
        "random. "
        "The rest weigh more, and shares stay right. A longer --period avoids this.");
  }
  if (is_recent(Excess::kEventTime)) {
    advice.emplace_back(
        "Its forks, execs and mappings took more than its share of profd's time, so some of its "
        "stacks end early, "
        "unnamed. A profd of its own would have more time for it.");
  }
  if (is_recent(Excess::kProcesses)) {
    advice.push_back("Some of its children are not followed, since there are too many processes " +
                     most(Resource::kProcesses) +
                     ". Attach to those that matter with `profctl attach PID`.");
  }
  if (is_recent(Excess::kFiles)) {
    advice.push_back("Stacks end, unnamed, in some of its files, since too many are open " +
                     most(Resource::kFiles) + ".");
  }
  if (is_recent(Excess::kMappings)) {
    advice.emplace_back(
        "It has more mappings of code than profd keeps, so stacks end, unnamed, in some.");
  }
  return advice;
}

}  // namespace profd
