#include "daemon/targets/code_follower.h"

#include <algorithm>
#include <thread>
#include <vector>

namespace profd {
namespace {

using std::chrono::milliseconds;

// A sample at a reused address is named only if a read falls between it and the new line, so a map
// that nothing watches is read often while it grows.
constexpr Duration kWhileGrowing = milliseconds(10);
constexpr Duration kWhileQuiet = milliseconds(50);
constexpr Duration kLongestWhileWatched = milliseconds(1000);
constexpr Duration kLongestWhileAbsent = milliseconds(4000);
constexpr Duration kWhileStuck = milliseconds(250);
constexpr Duration kQuietAfter = milliseconds(1000);
constexpr Duration kIdleAfter = milliseconds(1500);
constexpr Duration kLongestWaitForJvm = milliseconds(3000);
// New code may run for a while before its line is written, and the watch has reported that.
constexpr Duration kPublishingLag = milliseconds(10);

// After its burst, a follower gets one part of the time in so many.
constexpr int kPartsOfTime = 5;
constexpr Duration kCostlyTurn = milliseconds(2);
// How long a turn may be stalled: as a rule, and once a CatchUp has spent all its time.
constexpr Duration kPatience = milliseconds(250);
constexpr Duration kLastPatience = milliseconds(5);

}  // namespace

CodeFollower::CodeFollower(ProcessAccess access, MonoTime started,
                           std::shared_ptr<CodeTimeline> timeline, Duration burst)
    : party_(Party::OfProcess(access.dir != nullptr ? access.dir->pid() : 0)),
      burst_(burst),
      started_(started),
      timeline_(std::move(timeline)),
      access_(std::move(access)),
      perf_map_(timeline_, started) {}

void CodeFollower::NoteExistingLines() {
  const std::lock_guard lock(mutex_);
  perf_map_.NoteExistingLines(access_);
}

void CodeFollower::NoteJitDump(const MapsEntry& entry, const ProcessAccess& access, bool is_old) {
  if (std::ranges::any_of(jitdumps(), [&](const auto& it) { return it->IsMappedBy(entry); }))
    return;
  if (jitdump_count_ == kMostJitDumps) {
    has_too_many_jitdumps_ = true;
    return;
  }
  jitdumps_[jitdump_count_] =
      std::make_unique<JitDumpSource>(entry, access, is_old, timeline_, started_);
  ++jitdump_count_;
  NoteMayPublish();
  NoteChange();
}

void CodeFollower::NoteQuietUntil(MonoTime time) {
  MonoTime none = MonoTime::max();
  quiet_until_.compare_exchange_strong(none, time);
}

void CodeFollower::NoteChange(MonoTime quiet_until) {
  NoteQuietUntil(quiet_until);
  urged_ = true;
}

void CodeFollower::Finish(bool program_ended) {
  phase_ = program_ended ? Phase::kProgramEnded : Phase::kDetached;
}

Duration CodeFollower::TurnLocked(Duration patience, absl::FunctionRef<void()> work) {
  Patience turn(party_, patience);
  const Patience::Scope scope(turn);
  const Duration before = CpuTime();
  work();
  const Duration cost = CpuTime() - before + turn.waited();
  rested_at_ = std::max(rested_at(), Now() - kPartsOfTime * burst_) + kPartsOfTime * cost;
  is_costly_ = is_behind_ || cost > kCostlyTurn;
  return cost;
}

void CodeFollower::ReadLocked(bool urgent) {
  const Phase phase = phase_;
  if (phase == Phase::kDone) return;
  const MonoTime before = Now();
  bool grew = false;
  bool is_behind = false;
  for (const auto& dump : jitdumps()) {
    grew |= dump->Read(access_, phase == Phase::kProgramEnded);
    is_behind |= dump->is_behind();
  }
  next_jvm_step_ = MonoTime::max();
  grew |= ReadPerfMapLocked(phase, urgent);
  is_behind_ = is_behind || perf_map_.is_behind();
  is_stuck_ = is_behind_ && !grew;
  if (!is_behind_) caught_up_at_ = before;
  timeline_->NoteUnreadSince(is_behind_ ? caught_up_at_ : MonoTime::max());
  if (grew) last_growth_ = Now();
  // What a program leaves behind gets one burst, and no share of the time after that.
  const bool goes_on = is_behind_ && grew && rested_at() < before;
  if (phase != Phase::kFollowing && !goes_on) CloseLocked();
}

bool CodeFollower::ReadPerfMapLocked(Phase phase, bool urgent) {
  const MonoTime jvm_ran = jvm_ran_;
  if (jvm_ran != MonoTime() && access_.dir != nullptr && phase == Phase::kFollowing) {
    if (!jvm_) jvm_.emplace(access_.dir);
    const MonoTime next = jvm_->Advance(access_, perf_map_, jvm_ran, urgent);
    jvm_refusal_ = jvm_->refusal();
    // A refusal is tried again only while the program is busy.
    if (jvm_refusal_.empty() || jvm_->is_underway()) next_jvm_step_ = next;
  }
  if (jvm_ && jvm_->is_writing() && phase == Phase::kFollowing) return false;
  const MonoTime quiet_until = quiet_until_.exchange(MonoTime::max());
  if (watches_perf_map_ && quiet_until != MonoTime::max()) {
    perf_map_.NoteQuietUntil(quiet_until - kPublishingLag);
  }
  // A busy jitdump brings many turns, and not each need look for a map.
  if (!perf_map_.file() && jitdump_count_ > 0 && !urgent && phase == Phase::kFollowing && !jvm_) {
    if (Now() < next_map_search_) return false;
    next_map_search_ = Now() + IntervalWhileAbsent();
  }
  return perf_map_.Read(access_, phase == Phase::kProgramEnded);
}

void CodeFollower::CloseLocked() {
  perf_map_.Close();
  for (const auto& dump : jitdumps()) dump->Close();
  jvm_.reset();
  access_ = {};
  phase_ = Phase::kDone;
}

void CodeFollower::Poll(absl::FunctionRef<bool(const TargetFile&)> watch) {
  const std::lock_guard lock(mutex_);
  urged_ = false;
  TurnLocked(kPatience, [&] {
    ReadLocked(/*urgent=*/false);
    WatchLocked(watch);
    next_poll_ = Now() + (is_stuck_ ? kWhileStuck : IntervalLocked());
  });
}

// A file may have been written to just before its watch began, so each offer counts as a change.
void CodeFollower::WatchLocked(absl::FunctionRef<bool(const TargetFile&)> watch) {
  const TargetFile& map = perf_map_.file();
  if (const ino_t inode = map.Info().st_ino; inode != std::exchange(offered_perf_map_, inode)) {
    watches_perf_map_ = map && watch(map);
    NoteChange();
  }
  for (const auto& dump : jitdumps().subspan(offered_jitdumps_)) {
    if (dump->file()) watches_jitdumps_ &= watch(dump->file());
    ++offered_jitdumps_;
    NoteChange();
  }
}

// A runtime creates its file as it starts. A fetch looks for itself.
Duration CodeFollower::IntervalWhileAbsent() const {
  return std::clamp(Now() - created_, kWhileGrowing, kLongestWhileAbsent);
}

Duration CodeFollower::IntervalLocked() const {
  const auto is_open = [](const auto& dump) { return static_cast<bool>(dump->file()); };
  if (!perf_map_.file() && std::ranges::none_of(jitdumps(), is_open)) return IntervalWhileAbsent();
  // A runtime writes in spells.
  const Duration quiet = Now() - last_growth_;
  if (watches_jitdumps_ && (watches_perf_map_ || !perf_map_.file())) {
    return std::clamp(quiet / 2, kWhileQuiet, kLongestWhileWatched);
  }
  return quiet > kQuietAfter ? kWhileQuiet : kWhileGrowing;
}

MonoTime CodeFollower::due() const {
  if (phase_ != Phase::kFollowing) return {};
  if (urged_ || (is_behind_ && !is_stuck_)) return rested_at();
  if (!may_publish_) return MonoTime::max();
  const MonoTime next = next_poll_;
  const bool is_busy = next - last_sample_.load(std::memory_order_relaxed) < kIdleAfter;
  return std::max(rested_at(),
                  std::min<MonoTime>(is_busy ? next : MonoTime::max(), next_jvm_step_));
}

CodeFollower::Need CodeFollower::Hurry(bool& asked_jvm, Duration& spent) {
  const std::lock_guard lock(mutex_);
  if (done() || (is_behind_ && rested_at() > Now())) return Need::kNothing;
  // A request that is under way may have come too soon, so a second follows it.
  const bool urgent = !asked_jvm && !(jvm_ && jvm_->is_underway());
  asked_jvm |= urgent;
  spent += TurnLocked(spent < kUsualBurst ? kPatience : kLastPatience, [&] { ReadLocked(urgent); });
  if (jvm_ && jvm_->is_underway()) return Need::kJvm;
  return !asked_jvm || (is_behind_ && !is_stuck_) ? Need::kAnotherTurn : Need::kNothing;
}

void CodeFollower::CatchUp(std::span<CodeFollower* const> followers) {
  struct Waiter {
    CodeFollower* follower = nullptr;
    Need need = Need::kAnotherTurn;
    bool asked_jvm = false;
  };
  std::vector<Waiter> waiters;
  for (CodeFollower* follower : followers) waiters.push_back({follower});
  const MonoTime jvm_deadline = Now() + kLongestWaitForJvm;
  for (Duration spent{}; !waiters.empty();) {
    for (Waiter& waiter : waiters) waiter.need = waiter.follower->Hurry(waiter.asked_jvm, spent);
    std::erase_if(waiters, [&](const Waiter& waiter) {
      if (waiter.need != Need::kJvm) return waiter.need == Need::kNothing || spent >= kUsualBurst;
      if (Now() < jvm_deadline) return false;
      const std::lock_guard lock(waiter.follower->mutex_);
      waiter.follower->jvm_refusal_ = "it has yet to answer";
      return true;
    });
    if (!waiters.empty() && std::ranges::count(waiters, Need::kAnotherTurn, &Waiter::need) == 0) {
      std::this_thread::sleep_for(milliseconds(2));
    }
  }
}

CodeReport CodeFollower::Report() const {
  const std::lock_guard lock(mutex_);
  CodeReport report{.perf_map = perf_map_.Report(), .jvm_refusal = jvm_refusal_};
  for (const auto& dump : jitdumps()) {
    if (report.jitdump) {
      report.jitdump->Add(dump->Report());
    } else {
      report.jitdump = dump->Report();
    }
  }
  if (has_too_many_jitdumps_) {
    report.jitdump->refusal = "only the first " + std::to_string(kMostJitDumps) +
                              " of a process are read. Have its runtimes share a perf map";
  }
  return report;
}

}  // namespace profd
