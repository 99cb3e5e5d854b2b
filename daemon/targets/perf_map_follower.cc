#include "daemon/targets/perf_map_follower.h"

#include "collector/proc/perf_map_file.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

// A sample at a reused address is named only if a read falls between it and the new line, so a map
// is read often while it grows.
constexpr auto kWhileGrowing = milliseconds(10);
constexpr auto kWhileQuiet = milliseconds(50);
constexpr auto kWhileAbsent = milliseconds(250);
constexpr auto kQuietAfter = milliseconds(1000);
constexpr auto kIdleAfter = milliseconds(1500);

}  // namespace

void ProcessAccess::Refresh() {
  if (dir == nullptr) return;
  if (const absl::StatusOr<ProcStatus> status = dir->Status(); status.ok()) {
    inner_pid = status->inner_id;
    user = status->effective_uid;
  }
  if (absl::StatusOr<ScopedFd> opened = dir->OpenRoot(); opened.ok()) {
    root = std::make_shared<const ScopedFd>(*std::move(opened));
  }
}

PerfMapFollower::PerfMapFollower(ProcessAccess access, MonoTime started,
                                 std::shared_ptr<CodeTimeline> timeline)
    : started_(started),
      timeline_(std::move(timeline)),
      access_(std::move(access)),
      reader_(started) {}

void PerfMapFollower::NoteExistingLines() {
  const std::lock_guard lock(mutex_);
  reader_.NoteNothingNew(Now());
  OpenLocked();
  if (file_) reader_.MarkAsOld(FileSize(file_));
}

void PerfMapFollower::Finish(bool program_ended) {
  phase_ = program_ended ? Phase::kProgramEnded : Phase::kDetached;
}

void PerfMapFollower::OpenLocked() {
  const MonoTime before = Now();
  access_.Refresh();
  if (access_.root == nullptr) return;
  const std::string path = PerfMapPath(access_.inner_pid);
  absl::StatusOr<ScopedFd> file = OpenPerfMap(access_.root->get(), path, access_.user);
  if (absl::IsNotFound(file.status())) return reader_.NoteNothingNew(before);
  report_ = {.path = path, .refusal = std::string(file.status().message())};
  if (!file.ok()) return;
  file_ = *std::move(file);
  // Some runtimes append to such a file, so it is still followed.
  if (UnchangedSince(file_, started_)) {
    reader_.Skip(file_.get());
    report_->refusal = path + " was left by an earlier process with the same id";
  }
}

void PerfMapFollower::Poll() {
  const std::lock_guard lock(mutex_);
  const Phase phase = phase_;
  if (phase == Phase::kDone) return;
  const auto read = [&] {
    if (!reader_.Read(file_.get(), *timeline_, phase == Phase::kProgramEnded)) return;
    last_growth_ = Now();
    report_->refusal.clear();
  };
  if (file_) read();
  if (!file_ || IsUnlinked(file_)) {
    file_.Reset();
    OpenLocked();
    if (file_) read();
  }
  const MonoTime now = Now();
  const auto while_present = now - last_growth_ < kQuietAfter ? kWhileGrowing : kWhileQuiet;
  next_poll_ = now + (file_ ? while_present : kWhileAbsent);
  if (phase == Phase::kFollowing) return;
  file_.Reset();
  access_ = {};
  phase_ = Phase::kDone;
}

MonoTime PerfMapFollower::due() const {
  if (phase_ != Phase::kFollowing) return {};
  const MonoTime next = next_poll_;
  return next - last_sample_.load(std::memory_order_relaxed) < kIdleAfter ? next : MonoTime::max();
}

std::optional<PerfMapReport> PerfMapFollower::Report() const {
  const std::lock_guard lock(mutex_);
  std::optional<PerfMapReport> report = report_;
  if (report) {
    report->lines = reader_.lines();
    report->malformed_lines = reader_.malformed_lines();
  }
  return report;
}

}  // namespace profd
