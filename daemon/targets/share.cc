#include "daemon/targets/share.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMebi = size_t{1} << 20;
// Each further stretch of debt halves the rate of samples.
constexpr Duration kDebtPerHalving = milliseconds(20);
constexpr Duration kDebtBeforeHaste = milliseconds(30);
constexpr auto kAdviceMemory = std::chrono::minutes(10);

constexpr size_t Index(auto value) { return static_cast<size_t>(value); }

}  // namespace

ResourceLimits LimitsFor(size_t most_descriptors) {
  const size_t processes = std::min<size_t>(32768, most_descriptors / 4);
  const size_t files = std::min<size_t>(65536, most_descriptors / 4);
  return {{{.assured = 64, .each = std::min<size_t>(8192, processes / 2), .all = processes},
           {.assured = 256, .each = std::min<size_t>(4096, files / 2), .all = files},
           {.assured = kMebi, .each = 128 * kMebi, .all = 512 * kMebi}}};
}

// A ring holds about 170 ms of samples beyond its wakeup. Others lose none if one series cannot
// hold up the thread for so long.
Shares::Terms Shares::terms() const {
  if (running_ <= 1) return {0.8, milliseconds(1000), milliseconds(1000)};
  return {std::min(0.4, 0.6 / static_cast<double>(std::max<size_t>(debts_, 1))), milliseconds(125),
          milliseconds(80)};
}

std::shared_ptr<Share> Shares::Create(const Share* origin) {
  auto share = std::make_shared<Share>(*this, ShareId{++last_id_});
  for (size_t work = 0; origin != nullptr && work < share->paid_until_.size(); ++work) {
    share->paid_until_[work] = origin->paid_until_[work].load();
  }
  shares_.push_back(share);
  return share;
}

void Shares::Review(MonoTime now) {
  const auto is_gone = [](const auto& it) { return it.expired(); };
  std::erase_if(shares_, is_gone);
  debts_ = 0;
  for (const std::weak_ptr<Share>& each : shares_) {
    const std::shared_ptr<Share> share = each.lock();
    // One that is held to its share is in and out of debt.
    for (const std::atomic<MonoTime>& paid_until : share->paid_until_)
      debts_ += paid_until.load() > now - kDebtBeforeHaste;
    share->Adjust(Resource::kFiles, std::erase_if(share->files_, is_gone), 0);
  }
}

void Shares::ForEach(absl::FunctionRef<void(const Share&)> visit) const {
  for (const std::weak_ptr<Share>& each : shares_) {
    if (const std::shared_ptr<Share> share = each.lock()) visit(*share);
  }
}

Share::~Share() { Adjust(Resource::kFiles, files_.size(), 0); }

void Share::Charge(Work work, Duration cost, MonoTime now) {
  const Shares::Terms terms = all_.terms();
  const auto price = std::chrono::duration_cast<Duration>(cost / terms.rate);
  const MonoTime earliest = now - cost - terms.savings;
  std::atomic<MonoTime>& paid_until = paid_until_[Index(work)];
  MonoTime before = paid_until.load(std::memory_order_relaxed);
  while (!paid_until.compare_exchange_weak(before, std::max(before, earliest) + price,
                                           std::memory_order_relaxed)) {
  }
}

uint32_t Share::Stride(MonoTime now) const {
  const Duration debt = Debt(Work::kSamples, now);
  if (debt <= Duration()) return 1;
  return std::min(uint32_t{2} << std::min<int64_t>(debt / kDebtPerHalving, 16), kLongestStride);
}

bool Share::IsInHaste(MonoTime now) const { return Debt(Work::kEvents, now) > kDebtBeforeHaste; }

Patience Share::NewPatience() const { return {Party::Of(id_), longest_turn()}; }

Duration Share::longest_turn() const { return all_.terms().longest_turn; }

bool Share::HasRoom(Resource resource, size_t more) const {
  const ResourceLimit& limit = all_.limit(resource);
  const size_t wanted = held_[Index(resource)] + more;
  return wanted <= limit.assured ||
         (wanted <= limit.each && all_.held_[Index(resource)] + more <= limit.all);
}

void Share::Adjust(Resource resource, size_t from, size_t to) {
  size_t& held = held_[Index(resource)];
  if (resource == Resource::kProcesses) all_.running_ += (held + to - from > 0) - (held > 0);
  held += to - from;
  all_.held_[Index(resource)] += to - from;
}

void Share::AddFile(std::weak_ptr<const void> file) {
  files_.push_back(std::move(file));
  Adjust(Resource::kFiles, 0, 1);
}

void Share::Drop(uint64_t Drops::* count) {
  ++(drops_.*count);
  ++(all_.drops_.*count);
}

std::vector<std::string> Share::Advice() const {
  const auto is_recent = [&](Excess excess) {
    const MonoTime last = last_excess_[Index(excess)];
    return last != MonoTime() && Now() - last < kAdviceMemory;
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
