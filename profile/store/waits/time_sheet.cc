#include "profile/store/waits/time_sheet.h"

#include <algorithm>
#include <utility>

namespace profd {
namespace {

// More than the longest tick of the scheduler, by which its counts may lag.
constexpr auto kMaxKept = std::chrono::milliseconds(20);
// Less is not worth a sample of its own yet.
constexpr auto kLeastRunnable = std::chrono::microseconds(200);
constexpr int kLateLookDiscount = 8;
// Time without a stack is spread out in such pieces, so that any window gets its share of it.
constexpr auto kUnseenPiece = std::chrono::milliseconds(10);
constexpr int64_t kMaxUnseenPieces = 20;

// The level at which `parts`, each cut to it, add up to `total`.
Duration LevelFor(std::vector<Duration> parts, Duration total) {
  std::ranges::sort(parts);
  for (auto left = std::ssize(parts); const Duration part : parts) {
    if (part * left > total) return total / left + Duration(1);
    total -= part;
    --left;
  }
  return Duration::max();
}

Duration Scale(Duration time, double share) {
  return Duration(static_cast<int64_t>(static_cast<double>(time.count()) * share));
}

}  // namespace

// The entries of one Close. Each call returns how much of `time` it has entered.
class TimeSheet::Ledger {
 public:
  Ledger(TimeRange range, bool whole) : range_(range), whole_(whole) {}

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
    if (!whole_ && time <= kMaxKept) return {};
    AddUnseen(time, state);
    return time;
  }

  void AddUnseen(Duration time, RunState state) {
    const int64_t pieces = std::clamp<int64_t>(time / kUnseenPiece, 1, kMaxUnseenPieces);
    for (int64_t i = 0; i < pieces; ++i) {
      const MonoTime middle =
          range_.from + (range_.until - range_.from) / (2 * pieces) * (2 * i + 1);
      Add(nullptr, state, middle, time * (i + 1) / pieces - time * i / pieces);
    }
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

  TimeRange range_;
  bool whole_;
  std::vector<Entry> entries_;
};

TimeSheet::TimeSheet(MonoTime time, Seen wait) : entered_until_(time), last_look_(time) {
  AddLook(time, std::move(wait));
  // It began before the counts did.
  new_waits_ = 0;
}

// Where the thread has moved on between two looks, each claims half of the gap.
void TimeSheet::AddLook(MonoTime time, Seen wait, bool is_late) {
  const Duration gap = time - std::exchange(last_look_, time);
  const auto claim = [&](bool late) { return gap / (late ? 2 * kLateLookDiscount : 2); };
  if (is_blocked_ && waits_.back().seen == wait) {
    waits_.back().certain += gap;
  } else {
    if (is_blocked_) waits_.back().claim += claim(was_late_);
    is_blocked_ = wait != nullptr;
    if (is_blocked_) waits_.push_back({std::move(wait), time, {}, claim(is_late)});
    new_waits_ += is_blocked_;
  }
  was_late_ = is_late;
  blind_time_.AddLook(2 * claim(is_late), is_blocked_);
}

std::vector<TimeSheet::Entry> TimeSheet::Close(Counted counted, bool whole) {
  running_ += counted.running;
  runnable_ += counted.runnable;
  const Duration elapsed = last_look_ - entered_until_;
  Duration running = std::clamp(running_, Duration(), elapsed);
  Duration runnable = std::clamp(runnable_, Duration(), elapsed - running);
  Duration blocked = elapsed - running - runnable;
  if (waits_.empty() && counted.voluntary_switches == 0 && !has_unseen_wait_) {
    // It never blocked, so the counts lag, or a hypervisor took the CPU away.
    Duration& state = blocked <= kMaxKept ? running : runnable;
    state += std::exchange(blocked, {});
  }

  const std::vector<Share> samples = TakeSamples();
  if (counted.samples_stop_it && counted.voluntary_switches > new_waits_) {
    const uint64_t stops = std::min(samples.size(), counted.voluntary_switches - new_waits_);
    counted.voluntary_switches -= stops;
    counted.forced_switches += stops;
  }
  // The kernel does not say whether a runnable thread has been woken or preempted.
  if (runnable < kLeastRunnable && !whole) runnable = {};
  const uint64_t switches = counted.voluntary_switches + counted.forced_switches;
  double forced = waits_.empty() ? 1 : 0;
  if (switches > 0) forced = static_cast<double>(counted.forced_switches) / switches;
  const Duration preempted = Scale(runnable, forced);

  Ledger ledger({entered_until_, last_look_}, whole);
  const Waited due{blocked, runnable - preempted};
  const Waited waited = EnterWaits(due, TakeDoubt(due, elapsed, counted), ledger);
  has_unseen_wait_ = waited.blocked < blocked;
  runnable_ -= waited.woken + EnterPreempted(preempted, counted, samples, ledger);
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

// The kernel shows no stack of a runnable thread, so its CPU samples stand in: about one for each
// period, evenly spread.
Duration TimeSheet::EnterPreempted(Duration time, const Counted& counted,
                                   const std::vector<Share>& samples, Ledger& ledger) const {
  std::vector<Share> places;
  if (!samples.empty()) {
    const size_t count = std::clamp<size_t>(time / samples[0].weight, 1, samples.size());
    for (size_t i = 0; i < count; ++i)
      places.push_back(samples[(2 * i + 1) * samples.size() / (2 * count)]);
  } else if (counted.voluntary_switches + counted.forced_switches == 0 && last_sample_ != nullptr) {
    places.push_back({last_sample_, last_look_, time});
  }
  return ledger.Divide(time, RunState::kPreempted, places);
}

// A wait keeps what is certainly its own, and the claims divide what is left and not in doubt. Each
// wait ends in one wakeup, however long it is, so they get equal parts of the woken time.
TimeSheet::Waited TimeSheet::EnterWaits(Waited time, Doubt doubt, Ledger& ledger) const {
  Duration certain{};
  Duration claims{};
  for (const Wait& wait : waits_) {
    certain += wait.certain;
    claims += wait.claim;
  }
  Duration uncertain = time.blocked + time.woken - certain;
  // The looks cannot tell a wait from the wakeup that ends it, whose time may count as preempted.
  if (uncertain < claims / 2) uncertain = claims;
  const Waited doubtful = waits_.empty() ? Waited() : EnterDoubtful(time, uncertain, doubt, ledger);
  uncertain -= doubtful.blocked + doubtful.woken;

  const double per_claim =
      claims > Duration() ? std::chrono::duration<double>(uncertain) / claims : 0;
  std::vector<Duration> lengths;
  lengths.reserve(waits_.size());
  for (const Wait& wait : waits_) lengths.push_back(wait.certain + Scale(wait.claim, per_claim));
  const Duration level = LevelFor(lengths, time.woken - doubtful.woken);
  std::vector<Share> blocked;
  std::vector<Share> woken;
  for (size_t i = 0; i < waits_.size(); ++i) {
    woken.push_back({waits_[i].seen, waits_[i].time, std::min(lengths[i], level)});
    blocked.push_back({waits_[i].seen, waits_[i].time, lengths[i] - woken.back().weight});
  }
  return {doubtful.blocked +
              ledger.Divide(time.blocked - doubtful.blocked, RunState::kBlocked, blocked),
          doubtful.woken + ledger.Divide(time.woken - doubtful.woken, RunState::kPreempted, woken)};
}

// Stolen time passes for blocked, and each wait that no look met had a wakeup and a blind end. To
// give those to the waits that were met would favour the long ones.
TimeSheet::Doubt TimeSheet::TakeDoubt(Waited time, Duration elapsed, const Counted& counted) {
  const uint64_t waits = counted.voluntary_switches;
  const uint64_t unmet = waits - std::min(waits, std::exchange(new_waits_, 0));
  const Duration blind = blind_time_.Close(elapsed, time.blocked, unmet);
  if (unmet == 0) return {counted.stolen};
  if (!counted.waits_in_several_places) {
    // Beside longer waits, there may be another place whose waits are too brief ever to be met.
    const bool all_are_brief =
        time.blocked < Scale(2 * BlindTime::kMost, static_cast<double>(waits));
    return {.stolen = counted.stolen, .blind = all_are_brief ? Duration() : blind};
  }
  return {counted.stolen, Scale(time.woken, static_cast<double>(unmet) / waits), blind};
}

TimeSheet::Waited TimeSheet::EnterDoubtful(Waited time, Duration uncertain, Doubt doubt,
                                           Ledger& ledger) {
  const Duration stolen = std::min({doubt.stolen, uncertain, time.blocked});
  const Duration woken = std::min(doubt.woken, uncertain - stolen);
  // Even waits that are shorter than the blind time are met now and then, and keep their stacks.
  const Duration blind =
      std::min({doubt.blind, (uncertain - stolen - woken) / 2, time.blocked - stolen});
  ledger.AddUnseen(stolen + woken, RunState::kPreempted);
  ledger.AddUnseen(blind, RunState::kBlocked);
  return {stolen + blind, woken};
}

}  // namespace profd
