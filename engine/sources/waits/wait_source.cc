#include "engine/sources/waits/wait_source.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/units.h"
#include "collector/threads/trace_refusal.h"
#include "engine/quota/charge_scope.h"
#include "profile/tags.h"

namespace profd {
namespace {

using std::chrono::milliseconds;

constexpr auto kLookInterval = milliseconds(4);
// Beyond this, profd had to wait for a CPU.
constexpr auto kMaxDelay = std::chrono::microseconds(200);
// Long enough for the looks within it to give the shares of the waits.
constexpr auto kStoreInterval = milliseconds(200);
// Threads that are put off are looked at later, and their time is still measured.
constexpr auto kMaxDebt = milliseconds(200);
constexpr size_t kMaxUnwanted = 65536;

}  // namespace

absl::StatusOr<Source::Lease> WaitSource::Enable(const v1::FetchRequest& /*request*/,
                                                 const Scope& scope, Duration duration) {
  return context_.thread.Call([&]() -> absl::StatusOr<Lease> {
    if (watches_all()) return Lease();
    RETURN_IF_ERROR(Add(scope));
    return Lease{"Watching where threads wait for " + FormatDuration(duration) + ".",
                 Hold(context_.thread, [this, &scope] { Remove(scope); })};
  });
}

absl::Status WaitSource::Configure(const v1::SetRequest& request) {
  if (!request.has_off_cpu() || request.off_cpu() == watches_all()) return {};
  if (request.off_cpu()) return Add(everything_);
  Remove(everything_);
  return {};
}

absl::Status WaitSource::Add(const Scope& scope) {
  if (scopes_.empty()) recorder_.AddListener(*this);
  scopes_.push_back(&scope);
  unwanted_.clear();
  Flush();
  absl::Status refusal;
  for (const auto& [key, process] : processes_) {
    if (!scope.Takes(*targets_.Find(process.pid))) continue;
    if (process.refusal.ok()) return {};
    refusal = process.refusal;
  }
  if (!refusal.ok()) Remove(scope);
  return refusal;
}

void WaitSource::Remove(const Scope& scope) {
  const MonoTime end = clock_.Now();
  Flush();
  std::erase(scopes_, &scope);
  targets_.ForEachStarted([&](Target& target) {
    if (!IsWanted(target)) log_.watched.End(target.facts().key, end);
  });
  absl::erase_if(processes_,
                 [&](const auto& it) { return !IsWanted(*targets_.Find(it.second.pid)); });
  if (scopes_.empty()) recorder_.RemoveListener(*this);
}

Duration WaitSource::Poll() {
  if (scopes_.empty()) return Duration::max();
  if (!pace_.due() && targets_.any_running()) return pace_.next() - clock_.Now();
  const bool is_late = clock_.Now() - pace_.next() > kMaxDelay;
  pace_.Run(kLookInterval, [&] {
    const bool stores = clock_.Now() - stored_ >= kStoreInterval || !targets_.any_running();
    LookAtThreads(/*at_all=*/stores, is_late);
    if (stores) Store(/*whole=*/false);
  });
  return pace_.next() - clock_.Now();
}

void WaitSource::Flush() {
  if (scopes_.empty()) return;
  LookAtThreads(/*at_all=*/true, /*is_late=*/false);
  Store(/*whole=*/true);
}

void WaitSource::OnCpuSample(Target& target, const NewSample& sample) {
  const auto process = processes_.find(target.facts().key);
  if (process == processes_.end() ? !IsWanted(target) : !process->second.refusal.ok()) return;
  auto seen = std::make_shared<const ThreadSnapshot>(ThreadSnapshotOf(sample));
  if (process != processes_.end()) {
    const auto thread = process->second.threads.find(sample.context.tid);
    if (thread != process->second.threads.end()) {
      return thread->second->AddCpuSample(std::move(seen), entries_);
    }
  }
  entries_.push_back(WatchedThread::AtFaceValue(std::move(seen)));
  // It may end before any look meets it.
  log_.watched.Begin(target.facts().key, entries_.back().span.from);
}

bool WaitSource::IsWanted(Target& target) {
  if (unwanted_.contains(target.facts().key)) return false;
  if (std::ranges::any_of(scopes_, [&](const Scope* it) { return it->Takes(target); })) return true;
  if (unwanted_.size() >= kMaxUnwanted) unwanted_.clear();
  unwanted_.insert(target.facts().key);
  return false;
}

void WaitSource::FollowTargets() {
  absl::erase_if(processes_, [&](auto& entry) {
    const Target* target = targets_.Find(entry.second.pid);
    if (target != nullptr && target->facts().key == entry.first) return false;
    for (const auto& [tid, thread] : entry.second.threads) thread->End(entries_);
    return true;
  });
  targets_.ForEachStarted([&](Target& target) {
    if (processes_.contains(target.facts().key) || !IsWanted(target)) return;
    const ProcDir* dir = target.OpenAccess().proc_dir();
    if (dir == nullptr) return;
    const absl::Status status = CheckMayReadThreads(*dir);
    if (absl::IsNotFound(status)) return;
    if (!status.ok())
      target.facts().Advise("Its waits are not seen: " + std::string(status.message()) + ".");
    processes_[target.facts().key] = {target.facts().pid, std::make_shared<const ProcDir>(*dir),
                                      status};
  });
}

void WaitSource::FollowThreads(WatchedProcess& process) {
  const std::optional<MonoTime> before = std::exchange(process.listed, clock_.Now());
  if (!std::exchange(process.has_lost_thread, false) &&
      process.dir->ThreadCount() == process.threads.size()) {
    return;
  }
  auto unlisted = std::exchange(process.threads, {});
  for (const pid_t tid : process.dir->Threads()) {
    auto known = unlisted.extract(tid);
    process.threads[tid] = known ? std::move(known.mapped())
                                 : std::make_unique<WatchedThread>(*process.dir, tid, before,
                                                                   samples_stop_threads_, clock_);
  }
  for (const auto& [tid, thread] : unlisted) thread->End(entries_);
}

void WaitSource::LookAtThreads(bool at_all, bool is_late) {
  FollowTargets();
  const MonoTime now = clock_.Now();
  for (auto& [key, process] : processes_) {
    if (!process.refusal.ok()) continue;
    FollowThreads(process);
    Target& target = *targets_.Find(process.pid);
    for (const auto& [tid, thread] : process.threads) {
      if (!at_all && !thread->is_due(now)) continue;
      if (target.quota()->Debt(Work::kWaits, clock_.Now()) > kMaxDebt) break;
      const ChargeScope charge(target.quota(), Work::kWaits);
      process.has_lost_thread |= !thread->Look(target, unwinder_, is_late, entries_);
    }
    log_.watched.Begin(key, clock_.Now());
  }
}

// All threads at once, so that the store gets its samples in time order.
void WaitSource::Store(bool whole) {
  stored_ = clock_.Now();
  const HostTimes host = HostTimes::Read();
  for (const auto& [key, process] : processes_) {
    for (const auto& [tid, thread] : process.threads) thread->Close(whole, host, entries_);
  }
  std::ranges::stable_sort(entries_, {}, &TimeSheet::Entry::time);
  for (const TimeSheet::Entry& entry : entries_) Store(entry);
  entries_.clear();
}

void WaitSource::Store(const TimeSheet::Entry& entry) {
  const ThreadSnapshot& seen = *entry.seen;
  SampleContext context = seen.context;
  context.state = entry.state;
  // The span is the weight, so the waits need not differ by the sampling period.
  context.period = std::chrono::microseconds(1);
  std::span<const StoredFrame> frames = seen.frames;
  if (entry.state == RunState::kBlocked && seen.context.state != RunState::kBlocked) {
    context.vm_tag = kBlockedTag;
  }
  if (entry.state == RunState::kPreempted) {
    context.vm_tag = kPreemptedTag;
    // The kernel shows no stack of a runnable thread.
    context.vm_entry = frames.front() == StoredFrame::Marker::kUnsampled ? "" : "[Estimated Stack]";
    frames = {std::ranges::find_if_not(frames, &StoredFrame::is_in_kernel), frames.end()};
  }
  recorder_.Add(log_, {context, entry.time, frames, seen.end, {}, entry.span, seen.continued});
}

Source::Plan WaitSource::PlanCapture(const v1::FetchRequest& /*request*/) {
  return {.store = &log_.store,
          .rounds_of = [this](Target& target) { return log_.RoundsOf(target); },
          .has_vm_tags = true};
}

absl::Status WaitSource::Complete(const v1::FetchRequest& /*request*/,
                                  const Selection& /*selection*/, Capture& capture) {
  capture.explain_empty = [](const Capture& it) {
    return absl::StrCat(
        it.header.kind() == v1::KIND_WALL
            ? "Waits were not watched in this window."
            : "No thread waited in this window, or waits were not watched then.",
        " They are watched only on request: for a fetch with --duration, or from now on with "
        "`profctl set --off-cpu=on`.");
  };
  return {};
}

}  // namespace profd
