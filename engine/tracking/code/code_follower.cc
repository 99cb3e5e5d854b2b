#include "engine/tracking/code/code_follower.h"

#include <algorithm>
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

// New code may run for a while before its line is written, and the watch has reported that.
constexpr Duration kPublishingLag = milliseconds(10);

// After its burst, a follower gets one part of the time in so many.
constexpr int kPartsOfTime = 5;
constexpr Duration kCostlyStep = milliseconds(2);
// How long a step may be stalled: as a rule, and once a fetch has spent all its time.
constexpr Duration kTimeout = milliseconds(250);
constexpr Duration kLastTimeout = milliseconds(5);

}  // namespace

CodeFollower::CodeFollower(ProcessAccess access, MonoTime started,
                           std::shared_ptr<CodeTimeline> timeline, Duration burst)
    : io_key_(IoKey::OfProcess(access.process != nullptr ? access.process->pid() : 0)),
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
  const auto is_it = [&](const auto& dump) { return dump->IsMappedBy(entry); };
  if (std::ranges::any_of(jitdumps(), is_it)) return;
  if (jitdump_count_ == kMaxJitDumps) {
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

Duration CodeFollower::StepLocked(Duration timeout, absl::FunctionRef<void()> work) {
  IoDeadline deadline(io_key_, timeout);
  const IoDeadline::Scope scope(deadline);
  const Duration before = CpuTime();
  work();
  const Duration cost = CpuTime() - before + deadline.waited();
  time_.Charge(cost, Now(), {.rate = 1.0 / kPartsOfTime, .savings = kPartsOfTime * burst_});
  is_costly_ = is_behind_ || cost > kCostlyStep;
  return cost;
}

void CodeFollower::ReadLocked(bool urgent) {
  const Phase phase = phase_;
  if (phase == Phase::kDone) return;
  const MonoTime before = Now();
  bool grew = false;
  for (const auto& dump : jitdumps()) grew |= dump->Read(access_, phase == Phase::kProgramEnded);
  grew |= ReadPerfMapLocked(phase, urgent);
  is_behind_ = std::ranges::any_of(jitdumps(), &JitDumpSource::is_behind) || perf_map_.is_behind();
  is_stuck_ = is_behind_ && !grew;
  if (!is_behind_) caught_up_at_ = before;
  timeline_->NoteUnreadSince(is_behind_ ? caught_up_at_ : MonoTime::max());
  if (grew) last_growth_ = Now();
  // What a program leaves behind gets one burst, and no share of the time after that.
  const bool goes_on = is_behind_ && grew && rested_at() < before;
  if (phase != Phase::kFollowing && !goes_on) CloseLocked();
}

bool CodeFollower::ReadPerfMapLocked(Phase phase, bool urgent) {
  const MonoTime quiet_until = quiet_until_.exchange(MonoTime::max());
  if (watches_perf_map_ && quiet_until != MonoTime::max()) {
    perf_map_.NoteQuietUntil(quiet_until - kPublishingLag);
  }
  // A busy jitdump brings many steps, and not each need look for a map.
  if (!perf_map_.file() && jitdump_count_ > 0 && !urgent && phase == Phase::kFollowing) {
    if (Now() < next_map_search_) return false;
    next_map_search_ = Now() + IntervalWhileAbsent();
  }
  return perf_map_.Read(access_, phase == Phase::kProgramEnded);
}

void CodeFollower::CloseLocked() {
  perf_map_.Close();
  for (const auto& dump : jitdumps()) dump->Close();
  access_ = {};
  phase_ = Phase::kDone;
}

void CodeFollower::Poll(absl::FunctionRef<bool(const TargetFile&)> watch) {
  const std::lock_guard lock(mutex_);
  urged_ = false;
  StepLocked(kTimeout, [&] {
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
    watches_all_jitdumps_ &= !dump->file() || watch(dump->file());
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
  if (watches_all_jitdumps_ && (watches_perf_map_ || !perf_map_.file())) {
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
  return is_busy ? std::max(rested_at(), next) : MonoTime::max();
}

CodeFollower::Progress CodeFollower::Hurry(bool is_late) {
  const std::lock_guard lock(mutex_);
  if (done() || (is_behind_ && rested_at() > Now())) return {};
  const Duration cost =
      StepLocked(is_late ? kLastTimeout : kTimeout, [&] { ReadLocked(/*urgent=*/true); });
  return {.cost = cost, .needs_another_step = is_behind_ && !is_stuck_};
}

CodeReport CodeFollower::Report() const {
  const std::lock_guard lock(mutex_);
  CodeReport report{.perf_map = perf_map_.Report()};
  if (jitdump_count_ == 0) return report;
  CodeFileReport& all = report.jitdump.emplace(jitdumps().front()->Report());
  for (const auto& dump : jitdumps().subspan(1)) all.Add(dump->Report());
  if (has_too_many_jitdumps_) {
    all.refusal = "only the first " + std::to_string(kMaxJitDumps) +
                  " of a process are read. Have its runtimes share a perf map";
  }
  return report;
}

}  // namespace profd
