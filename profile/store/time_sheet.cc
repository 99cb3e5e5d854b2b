#include "profile/store/time_sheet.h"

#include <algorithm>
#include <utility>

namespace profd {
namespace {

// More than the longest tick of the scheduler, by which its counts may lag.
constexpr auto kMostKept = std::chrono::milliseconds(20);
// Less is not worth a sample of its own yet.
constexpr auto kLeastRunnable = std::chrono::microseconds(200);

Duration Scale(Duration time, double share) {
  return Duration(static_cast<int64_t>(static_cast<double>(time.count()) * share));
}

}  // namespace

// The entries of one Close. Each call returns how much of `time` it has entered.
class TimeSheet::Ledger {
 public:
  Ledger(MonoTime end, bool whole) : end_(end), whole_(whole) {}

  bool whole() const { return whole_; }

  // In proportion to the weights.
  Duration Divide(Duration time, RunState state, const std::vector<Share>& shares) {
    Duration total{};
    for (const Share& share : shares) total += share.weight;
    if (total <= Duration()) return EnterUnseen(time, state);
    Duration weight{};
    Duration entered{};
    for (const Share& share : shares) {
      weight += share.weight;
      const Duration due = Scale(time, static_cast<double>(weight.count()) / total.count());
      Add(share.seen, state, share.time, due - std::exchange(entered, due));
    }
    return time;
  }

  Duration EnterUnseen(Duration time, RunState state) {
    if (!whole_ && time <= kMostKept) return {};
    Add(nullptr, state, end_, time);
    return time;
  }

  std::vector<Entry> LayOut(MonoTime& start) && {
    std::ranges::stable_sort(entries_, {}, &Entry::time);
    for (Entry& entry : entries_) {
      entry.span = {start, start + (entry.span.until - entry.span.from)};
      start = entry.span.until;
    }
    return std::move(entries_);
  }

 private:
  void Add(const Seen& seen, RunState state, MonoTime time, Duration length) {
    if (length > Duration()) entries_.push_back({seen, state, time, {time, time + length}});
  }

  MonoTime end_;
  bool whole_;
  std::vector<Entry> entries_;
};

TimeSheet::TimeSheet(MonoTime time, Seen wait) : entered_until_(time), last_look_(time) {
  AddLook(time, std::move(wait));
}

// A look stands for half of the gap on each side of it.
void TimeSheet::AddLook(MonoTime time, Seen wait) {
  const Duration half = (time - std::exchange(last_look_, time)) / 2;
  if (is_blocked_) waits_.back().weight += half;
  is_blocked_ = wait != nullptr;
  if (!is_blocked_) return;
  if (waits_.empty() || waits_.back().seen != wait) waits_.push_back({std::move(wait), time});
  waits_.back().weight += half;
}

std::vector<TimeSheet::Entry> TimeSheet::Close(const Counted& counted, bool whole) {
  running_ += counted.running;
  runnable_ += counted.runnable;
  const Duration elapsed = last_look_ - entered_until_;
  Duration running = std::clamp(running_, Duration(), elapsed);
  Duration runnable = std::clamp(runnable_, Duration(), elapsed - running);
  Duration blocked = elapsed - running - runnable;
  if (waits_.empty() && counted.voluntary_switches == 0 && !has_unseen_wait_) {
    // It never blocked, so the counts lag, or a hypervisor took the CPU away.
    Duration& state = blocked <= kMostKept ? running : runnable;
    state += std::exchange(blocked, {});
  }

  Ledger ledger(last_look_, whole);
  const std::vector<Share> samples = TakeSamples();
  has_unseen_wait_ = ledger.Divide(blocked, RunState::kBlocked, waits_) < blocked;
  runnable_ -= EnterRunnable(runnable, counted, samples, ledger);
  running_ -= EnterRunning(running, samples, ledger);

  waits_.erase(waits_.begin(), waits_.end() - (is_blocked_ ? 1 : 0));
  if (is_blocked_) {
    waits_.back() = {waits_.back().seen, last_look_};
    // Now that the counts are exact, what they still lack will never come.
    running_ = std::max(running_, Duration());
    runnable_ = std::max(runnable_, Duration());
  }
  return std::move(ledger).LayOut(entered_until_);
}

std::vector<TimeSheet::Share> TimeSheet::TakeSamples() {
  std::vector<Share> shares;
  std::erase_if(samples_, [&](const Seen& sample) {
    if (sample->time > last_look_) return false;
    shares.push_back({last_sample_ = sample, sample->time, sample->context.period});
    return true;
  });
  return shares;
}

// Samples make up for chance, but not for time that the sampler cannot see, as in the kernel.
Duration TimeSheet::EnterRunning(Duration time, const std::vector<Share>& samples, Ledger& ledger) {
  Duration sampled{};
  for (const Share& sample : samples) sampled += sample.weight;
  const Duration chance = samples.empty() ? Duration() : sampled / 8 + 2 * samples.back().weight;
  const Duration seen = time <= sampled + chance ? time : sampled;
  return ledger.Divide(seen, RunState::kRunning, samples) +
         ledger.EnterUnseen(time - seen, RunState::kRunning);
}

// The kernel shows no stack of a runnable thread. It has either just been woken, and is still in
// its wait, or has been preempted, at a place that its CPU samples are a fair draw from.
Duration TimeSheet::EnterRunnable(Duration time, const Counted& counted,
                                  const std::vector<Share>& samples, Ledger& ledger) const {
  if (time < kLeastRunnable && !ledger.whole()) return {};
  const uint64_t switches = counted.voluntary_switches + counted.forced_switches;
  double forced = waits_.empty() ? 1 : 0;
  if (switches > 0) forced = static_cast<double>(counted.forced_switches) / switches;
  const Duration preempted = Scale(time, forced);

  // About one sample for each period, evenly spread.
  std::vector<Share> places;
  if (!samples.empty()) {
    const size_t count = std::clamp<size_t>(preempted / samples[0].weight, 1, samples.size());
    for (size_t i = 0; i < count; ++i)
      places.push_back(samples[(2 * i + 1) * samples.size() / (2 * count)]);
  } else if (switches == 0 && last_sample_ != nullptr) {
    places.push_back({last_sample_, last_look_, preempted});
  }
  return ledger.Divide(time - preempted, RunState::kPreempted, waits_) +
         ledger.Divide(preempted, RunState::kPreempted, places);
}

}  // namespace profd
