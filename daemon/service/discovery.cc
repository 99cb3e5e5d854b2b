#include "daemon/service/discovery.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>

#include <algorithm>

#include "base/io/file.h"
#include "base/units.h"
#include "daemon/log.h"

namespace profd {
namespace {

constexpr auto kPause = std::chrono::seconds(1);
// A process can come to match by an exec, a new name or a move. That mostly happens early, so a new
// one is examined in this many scans, and later in one of this many.
constexpr uint64_t kEagerScans = 10;
// A start time is converted between clocks, so two readings differ a little.
constexpr auto kSameStart = std::chrono::milliseconds(5);

}  // namespace

void Discovery::Select(const SelectorOptions& options) {
  if (options == selector_.options()) return;
  scanner_.reset();
  selector_ = Selector(options);
  for (auto& [pid, seen] : seen_) {
    if (seen.outcome == Outcome::kAttached) {
      const absl::StatusOr<ProcDir> process = ProcDir::Open(pid);
      if (!process.ok() || selector_.Matches(*process)) continue;
      engine_.Detach(pid, {}).IgnoreError();
    }
    seen.outcome = Outcome::kUnmatched;
  }
  engine_.set_attaches_by_pattern(!options.empty());
  Scan(/*everything=*/true);
  attached_at_first_ = Count(Outcome::kAttached);
  if (!options.empty()) scanner_.emplace("profd-discover", kPause, [this] { Scan(false); });
}

bool Discovery::IsDue(pid_t pid, const Seen& seen) const {
  return seen.outcome == Outcome::kUnmatched &&
         (scans_ - seen.first_scan < kEagerScans || (scans_ + pid) % kEagerScans == 0);
}

void Discovery::Scan(bool everything) {
  ++scans_;
  bool was_listed = false;
  std::vector<std::pair<MonoTime, pid_t>> matches;
  ListDirectory(AT_FDCWD, "/proc", [&](const char* name, ino_t inode) {
    was_listed = true;
    pid_t pid = 0;
    if (!absl::SimpleAtoi(name, &pid) || pid == getpid()) return true;
    Seen& seen = seen_[pid];
    seen.last_scan = scans_;
    const bool may_be_new = std::exchange(seen.inode, inode) != inode;
    if ((may_be_new || everything || IsDue(pid, seen)) && IsNewMatch(pid, seen)) {
      matches.emplace_back(*seen.started, pid);
    }
    return true;
  });
  if (!was_listed) return;
  // The youngest first, so that each match is a target of its own, and not a part of its parent's.
  std::ranges::sort(matches, [](const auto& a, const auto& b) {
    return std::chrono::abs(a.first - b.first) > kSameStart ? a.first > b.first
                                                            : a.second > b.second;
  });
  for (const auto& [started, pid] : matches) Attach(pid, seen_.at(pid));
  absl::erase_if(seen_, [&](const auto& it) { return it.second.last_scan != scans_; });
  Report();
}

bool Discovery::IsNewMatch(pid_t pid, Seen& seen) {
  const absl::StatusOr<ProcDir> process = ProcDir::Open(pid);
  const std::optional<MonoTime> started = process.ok() ? process->StartTime() : std::nullopt;
  if (!started) return false;
  // The kernel also renumbers a directory that it has dropped from its cache.
  if (!seen.started || std::chrono::abs(*started - *seen.started) > kSameStart) {
    seen = {seen.inode, started, scans_, scans_};
    const ProcStatus status = process->Status().value_or(ProcStatus());
    if (!status.has_user_code()) seen.outcome = Outcome::kNotOurs;
  }
  return seen.outcome == Outcome::kUnmatched && selector_.Matches(*process);
}

void Discovery::Attach(pid_t pid, Seen& seen) {
  const absl::StatusOr<v1::AttachResponse> attached = engine_.AttachOwn(pid, AttachMode::kMatched);
  if (attached.ok()) {
    seen.outcome = attached->already_attached() ? Outcome::kNotOurs : Outcome::kAttached;
  } else if (absl::IsNotFound(attached.status()) || absl::IsFailedPrecondition(attached.status())) {
    seen.outcome = Outcome::kNotOurs;
  } else {
    seen.outcome = Outcome::kRefused;
    // The status counts the rest.
    if (last_refusal_.empty()) Warn(ToStd(attached.status().message()));
    last_refusal_ = std::string(attached.status().message());
  }
}

size_t Discovery::Count(Outcome outcome) const {
  return std::ranges::count(seen_, outcome, [](const auto& it) { return it.second.outcome; });
}

void Discovery::Report() {
  std::string advice;
  if (const size_t refused = Count(Outcome::kRefused); refused > 0) {
    advice = absl::StrCat("Of what matches ", selector_.ToString(), ", ",
                          CountOf(refused, "process", "processes"),
                          " cannot be sampled. The latest: ", last_refusal_, ".");
  } else if (!selector_.options().empty() && !engine_.any_running()) {
    advice = "No process matches " + selector_.ToString() + " at present.";
  }
  engine_.Advise("discovery", advice);
}

std::string Discovery::Describe() const {
  return absl::StrCat("what matches ", selector_.ToString(), " (",
                      CountOf(attached_at_first_, "process", "processes"), " so far)");
}

}  // namespace profd
