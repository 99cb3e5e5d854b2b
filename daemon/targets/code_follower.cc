#include "daemon/targets/code_follower.h"

#include <algorithm>
#include <thread>

namespace profd {
namespace {

using std::chrono::milliseconds;

// A sample at a reused address is named only if a read falls between it and the new line, so a map
// that nothing watches is read often while it grows.
constexpr Duration kWhileGrowing = milliseconds(10);
constexpr Duration kWhileQuiet = milliseconds(50);
constexpr Duration kWhileAbsent = milliseconds(250);
constexpr Duration kQuietAfter = milliseconds(1000);
constexpr Duration kIdleAfter = milliseconds(1500);
constexpr Duration kLongestWaitForJvm = milliseconds(3000);

}  // namespace

CodeFollower::CodeFollower(ProcessAccess access, MonoTime started,
                           std::shared_ptr<CodeTimeline> timeline)
    : started_(started),
      timeline_(std::move(timeline)),
      access_(std::move(access)),
      perf_map_(timeline_, started) {}

void CodeFollower::NoteExistingLines() {
  const std::lock_guard lock(mutex_);
  perf_map_.NoteExistingLines(access_);
}

void CodeFollower::NoteJitDump(const MapsEntry& entry, const ProcessAccess& access, bool is_old) {
  if (has_jitdump_) return;
  jitdump_.emplace(entry, access, is_old, timeline_, started_);
  has_jitdump_ = true;
  NoteMayPublish();
  NoteChange();
}

void CodeFollower::Finish(bool program_ended) {
  phase_ = program_ended ? Phase::kProgramEnded : Phase::kDetached;
}

void CodeFollower::ReadLocked(bool urgent) {
  const Phase phase = phase_;
  if (phase == Phase::kDone) return;
  const bool program_ended = phase == Phase::kProgramEnded;
  bool grew = has_jitdump_ && jitdump_->Read(access_, program_ended);
  next_jvm_step_ = MonoTime::max();
  if (has_jitdump_ && jitdump_->names_code()) {
    perf_map_.Close();
  } else {
    const MonoTime jvm_ran = jvm_ran_;
    if (jvm_ran != MonoTime() && access_.dir != nullptr && phase == Phase::kFollowing) {
      if (!jvm_) jvm_.emplace(access_.dir);
      const MonoTime next = jvm_->Advance(access_, perf_map_, jvm_ran, urgent);
      jvm_refusal_ = jvm_->refusal();
      // A refusal is tried again only while the program is busy.
      if (jvm_refusal_.empty() || jvm_->is_underway()) next_jvm_step_ = next;
    }
    if (!jvm_ || !jvm_->is_writing() || phase != Phase::kFollowing) {
      grew |= perf_map_.Read(access_, program_ended);
    }
  }
  if (grew) last_growth_ = Now();
  if (phase == Phase::kFollowing) return;
  perf_map_.Close();
  if (has_jitdump_) jitdump_->Close();
  jvm_.reset();
  access_ = {};
  phase_ = Phase::kDone;
}

void CodeFollower::Poll(absl::FunctionRef<bool(const TargetFile&)> watch) {
  const std::lock_guard lock(mutex_);
  urged_ = false;
  ReadLocked(/*urgent=*/false);
  const TargetFile& file = has_jitdump_ && !perf_map_.file() ? jitdump_->file() : perf_map_.file();
  if (const ino_t inode = file.Info().st_ino; inode != std::exchange(offered_, inode)) {
    is_watched_ = file && watch(file);
    // It may have been written to just before the watch began.
    urged_ = true;
  }
  next_poll_ = Now() + IntervalLocked(static_cast<bool>(file));
}

Duration CodeFollower::IntervalLocked(bool has_file) const {
  // A runtime creates its file as it starts.
  if (!has_file) return std::clamp(Now() - created_, kWhileGrowing, kWhileAbsent);
  return is_watched_ || Now() - last_growth_ > kQuietAfter ? kWhileQuiet : kWhileGrowing;
}

MonoTime CodeFollower::due() const {
  if (phase_ != Phase::kFollowing || urged_) return {};
  if (!may_publish_) return MonoTime::max();
  const MonoTime next = next_poll_;
  const bool is_busy = next - last_sample_.load(std::memory_order_relaxed) < kIdleAfter;
  return std::min<MonoTime>(is_busy ? next : MonoTime::max(), next_jvm_step_);
}

void CodeFollower::CatchUp() {
  std::unique_lock lock(mutex_);
  // A request that is under way may have come too soon, so a second may follow it.
  const int requests = jvm_ && jvm_->is_underway() ? 2 : 1;
  const MonoTime deadline = Now() + kLongestWaitForJvm;
  for (int request = 0; request < requests; ++request) {
    ReadLocked(/*urgent=*/true);
    while (jvm_ && jvm_->is_underway() && Now() < deadline) {
      lock.unlock();
      std::this_thread::sleep_for(milliseconds(2));
      lock.lock();
      ReadLocked(/*urgent=*/false);
    }
  }
  if (jvm_ && jvm_->is_underway() && Now() >= deadline) jvm_refusal_ = "it has yet to answer";
}

CodeReport CodeFollower::Report() const {
  const std::lock_guard lock(mutex_);
  CodeReport report{.perf_map = perf_map_.Report(), .jvm_refusal = jvm_refusal_};
  if (has_jitdump_) report.jitdump = jitdump_->Report();
  return report;
}

}  // namespace profd
