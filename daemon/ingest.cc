#include "daemon/ingest.h"

#include <absl/strings/str_cat.h>
#include <sched.h>

#include <algorithm>
#include <bit>

#include "base/setting_limits.h"
#include "collector/perf/refusal.h"
#include "collector/proc/cpus.h"
#include "daemon/advice.h"
#include "daemon/process_tree.h"
#include "daemon/unsampled_time.h"
#include "profile/weight.h"

namespace profd {
namespace {

using std::chrono::milliseconds;
using State = TargetFacts::State;

// Rings wake the thread only when they fill. A restless target is looked at sooner, while its
// files, its children and its generated code can still be reached.
constexpr auto kSleepWhileRestless = milliseconds(100);
constexpr auto kLongestSleep = milliseconds(1000);
// A stack can be continued only from a read just after its sample.
constexpr Duration kShortestSleep = milliseconds(1);
constexpr auto kHousekeepingInterval = milliseconds(950);
constexpr int kHousekeepingPause = 50;
// For a user who reaches only their own.
constexpr int kMostTargetsPerUser = 1024;
constexpr size_t kMostAttached = 8192;
// Overload lengthens no period beyond this.
constexpr Duration kLongestSlowedPeriod = milliseconds(250);

static_assert(static_cast<int>(SampleKind::kNativeAlloc) == v1::KIND_NATIVE_ALLOC);
static_assert(static_cast<int>(SampleKind::kClassAlloc) == v1::KIND_CLASS_ALLOC);
static_assert(static_cast<int>(SampleKind::kWall) == v1::KIND_WALL);

absl::Status CheckIsProgram(const ProcDir& dir) {
  if (dir.HasExited()) return TargetRefusal(dir, ESRCH);
  const absl::StatusOr<ProcStatus> status = dir.Status();
  if (!status.ok() || status->has_user_code()) return status.status();
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", dir.pid(), " has no user-mode code: it is a kernel thread, or is exiting"));
}

absl::Status CheckFollowsAsAsked(const TargetFacts& known, bool follow_children) {
  if (known.follows_children == follow_children) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "process ", known.pid, " is already sampled ", follow_children ? "without" : "with",
      " its descendants. To change that, first run `profctl detach ", known.root_pid, "`"));
}

size_t MostLanes() {
  const std::vector<int> cpus = AllowedCpus();
  const size_t count = cpus.empty() ? CPU_SETSIZE : cpus.size();
  return std::clamp<size_t>(count / 8, std::min<size_t>(count, 2), Module::kMostLanes);
}

Duration Slowed(Duration period, int slowdown) {
  return std::max(period, std::min(period * slowdown, kLongestSlowedPeriod));
}

}  // namespace

Ingest::Ingest(const ProfilerOptions& options, ChosenSampler sampler)
    : options_(options),
      sampler_(std::move(sampler.sampler)),
      sampler_advice_(std::move(sampler.advice)),
      recorder_(options.buffer_bytes, options.depth, options.continue_stacks),
      targets_(*sampler_, recorder_, LimitsFor(sysconf(_SC_OPEN_MAX)), options.heap.inject),
      threads_(targets_, recorder_, options.sampler.kernel_frames,
               /*samples_stop_threads=*/sampler_->Info().name == "ptrace"),
      load_(MostLanes(), Now()) {
  options_.sampler = sampler.config;
  TellAuditOfSampling();
  // There is no target yet that could be refused.
  threads_.KeepWatchingWaits(options.off_cpu).IgnoreError();
}

void Ingest::Drain() {
  const MonoTime until = Now();
  targets_.Drain(until);
  if (const std::vector<pid_t> exited = targets_.Exited(); !exited.empty()) {
    targets_.Drain(Now());
    for (const pid_t pid : exited) targets_.EndExited(pid);
  }
  targets_.FinishBatch(until);
  if (targets_.TakeUnrest()) last_unrest_ = until;
  absl::erase_if(roots_, [&](pid_t root) {
    if (targets_.Find(root) != nullptr || !targets_.Members(root).empty()) return false;
    sampler_->Detach({.root = root});
    return true;
  });
}

std::vector<int> Ingest::WakeDescriptors() const {
  std::vector<int> descriptors = sampler_->WakeDescriptors();
  descriptors.push_back(targets_.exit_alarm().fd());
  return descriptors;
}

std::optional<Duration> Ingest::Tick() {
  targets_.exit_alarm().Silence();
  FollowCpus();
  Drain();
  const std::optional<MonoTime> next_look = threads_.waits().Poll();
  const MonoTime now = Now();
  FitStackCopy(now);
  if (now >= next_housekeeping_ || !any_running()) KeepHouse();
  if (!any_running()) return std::nullopt;
  return std::clamp(next_look.value_or(MonoTime::max()) - Now(), Duration(), SleepTime(now));
}

void Ingest::KeepHouse() {
  const Duration cpu_before = CpuTime();
  const MonoTime now = Sync();
  // With per-thread events, that took a system call for each thread and CPU.
  next_housekeeping_ = now + std::clamp<Duration>(kHousekeepingPause * (CpuTime() - cpu_before),
                                                  kHousekeepingInterval, 5 * kHousekeepingInterval);
  targets_.ForgetUnneeded();
  RefreshTitles(now);
  // For the last measure of a process that exits.
  targets_.ForEach([&](Target& target) {
    TrackedHeap* heap = targets_.allocations().HeapOf(target);
    if (heap != nullptr && now - target.facts().last_sample < 5 * kHousekeepingInterval)
      heap->MeasureResident(target);
  });
  load_.Observe(
      {now, account_.ever_taken(), account_.ever_lost_to_full_rings(), recorder_.walk_time()});
  recorder_.SetLanes(load_.lanes());
  // If that fails, it is tried again.
  if (load_.slowdown() != slowdown_) Reconfigure(options_.sampler, load_.slowdown()).IgnoreError();
}

void Ingest::FollowCpus() {
  if ((!cpu_problem_.ok() && Now() < next_cpu_attempt_) || !sampler_->HaveCpusChanged()) return;
  // This dates the start of the gap, and the second call has /proc read after its end.
  targets_.OnEventsMissed();
  Drain();
  cpu_problem_ = Reconfigure(options_.sampler, slowdown_);
  next_cpu_attempt_ = Now() + kLongestSleep;
  targets_.OnEventsMissed();
}

// A fetch reads the titles of those that run. This is for a worker that exits before one: it is
// looked at whenever its age has doubled.
void Ingest::RefreshTitles(MonoTime now) {
  const MonoTime before = std::exchange(titles_refreshed_, now);
  targets_.ForEachStarted([&](Target& target) {
    const MonoTime born = target.facts().watched.from;
    const auto doublings = [&](MonoTime time) {
      return std::bit_width<uint64_t>(std::max(time - born, Duration()) / milliseconds(1));
    };
    if (target.facts().samples > 0 && doublings(now) > doublings(before)) target.RefreshTitle();
  });
}

void Ingest::TellAuditOfSampling() {
  targets_.audit().set_sampling({period(), sampler_->Info().counts_cpu_time});
}

std::string Ingest::BlindSpot() const {
  if (cpu_problem_.ok()) return sampler_->Info().blind_spot;
  return absl::StrCat("a new CPU that profd cannot sample: ", cpu_problem_.message());
}

Duration Ingest::period() const { return Slowed(options_.sampler.period, slowdown_); }

Duration Ingest::SleepTime(MonoTime now) {
  Duration sleep = now - last_unrest_ < kLongestSleep ? kSleepWhileRestless : kLongestSleep;
  sleep = std::min(sleep, targets_.allocations().LongestPause(now));
  if (recorder_.walker().is_continuing(now, period())) sleep = std::min(sleep, period());
  // A new target may need larger copies at once.
  return std::max(std::min(sleep, (now - last_attach_) / 4), kShortestSleep);
}

absl::Status Ingest::Reconfigure(const SamplerConfig& config, int slowdown) {
  SamplerConfig slowed = config;
  slowed.period = Slowed(config.period, slowdown);
  // A child that is forked meanwhile may inherit only the old events, which are then closed.
  constexpr int kMostAttempts = 4;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const uint64_t forks = targets_.forks();
    RETURN_IF_ERROR(sampler_->Reconfigure(slowed, targets_.Families()));
    options_.sampler = config;
    slowdown_ = slowdown;
    TellAuditOfSampling();
    if (attempt > 0) targets_.OnEventsMissed();
    Drain();
    if (targets_.forks() == forks || sampler_->Info().events != "per-thread") break;
  }
  return absl::OkStatus();
}

void Ingest::FitStackCopy(MonoTime now) {
  CopySize& size = recorder_.walker().copy_size();
  if (!options_.auto_stack_copy || !size.may_change(now)) return;
  SamplerConfig config = options_.sampler;
  config.stack_copy_bytes =
      size.Choose(config.stack_copy_bytes, sampler_->Info().affordable_stack_copy, now);
  if (config.stack_copy_bytes == options_.sampler.stack_copy_bytes) return;
  if (const absl::Status status = Reconfigure(config, slowdown_); !status.ok()) {
    options_.auto_stack_copy = false;
    sampler_advice_.push_back(
        absl::StrCat("Stack copies no longer follow the targets: ", status.message(), "."));
  }
}

MonoTime Ingest::Sync() {
  FollowCpus();
  const uint64_t taken = sampler_->CountTaken().value_or(0);
  // The processes that this finds have their clocks read too.
  Drain();
  const MonoTime now = Now();
  CpuAudit& audit = targets_.audit();
  audit.ReadClocks();
  const FamilyTimes family_times = sampler_->TakeFamilyCpuTimes();
  targets_.Drain(now);
  RecordLosses(now);
  if (taken > account_.ever_taken()) {
    // Any that the kernel was still writing is in its ring by now.
    Drain();
    RecordLosses(now, taken);
  }
  const TimeRange since{std::exchange(audited_at_, now), now};
  audit.Reconcile(now, family_times, LostSamples(account_.Within(since, {})));
  return now;
}

void Ingest::RecordLosses(MonoTime time, uint64_t least_taken) {
  account_.Record(time,
                  {sampler_->Losses(), targets_.offered(), targets_.untargeted(), least_taken},
                  targets_.shares());
}

absl::Status Ingest::CheckMayAttach(const ProcDir& dir, const Caller& caller) {
  if (!caller.restricted()) return {};
  Target* known = targets_.Find(dir.pid());
  if (!caller.Reaches(known != nullptr ? known->CheckOwner() : OwnerOf(dir))) {
    return NotYours(dir.pid());
  }
  int theirs = 0;
  for (const pid_t root : roots_) {
    Target* target = targets_.Find(root);
    theirs += target != nullptr && caller.Reaches(target->CheckOwner());
  }
  if (theirs < kMostTargetsPerUser) return {};
  return absl::ResourceExhaustedError(absl::StrCat(
      theirs, " of your processes are attached. Detach one with `profctl detach PID`"));
}

absl::StatusOr<Ingest::Attached> Ingest::Attach(const v1::AttachRequest& request, Choice choice,
                                                const Caller& caller) {
  FollowCpus();
  Drain();
  const pid_t id = request.pid();
  absl::StatusOr<ProcDir> opened = ProcDir::Open(id);
  if (!opened.ok()) return caller.restricted() ? NotYours(id) : opened.status();
  ProcDir& dir = *opened;
  const pid_t pid = dir.pid();
  RETURN_IF_ERROR(CheckMayAttach(dir, caller));
  const bool follow_children = options_.sampler.follow_children && !request.no_children();
  if (Target* known = targets_.Find(pid)) {
    if (choice != Choice::kPicked) return Attached{known->facts(), true};
    RETURN_IF_ERROR(CheckFollowsAsAsked(known->facts(), follow_children));
    known->Pick();
    return Attached{known->facts(), true};
  }
  RETURN_IF_ERROR(CheckIsProgram(dir));
  if (roots_.size() >= std::min(kMostAttached, targets_.shares().limit(Resource::kProcesses).all)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        roots_.size(),
        " processes are attached, which is the limit. Detach one with `profctl detach PID`",
        roots_.size() < kMostAttached ? ", or raise profd's `ulimit -n`" : ""));
  }
  // The events come first, so that nothing is mapped unseen after /proc has been read.
  const bool held = choice == Choice::kLaunched;
  RETURN_IF_ERROR(sampler_->Attach(dir, pid, follow_children));
  RecordLosses(Now());
  const absl::StatusOr<Target*> target = targets_.Add(std::move(dir), held, follow_children);
  if (!target.ok()) {
    sampler_->Detach({.root = pid});
    return target.status();
  }
  roots_.insert(pid);
  Attached attached{(*target)->facts()};
  if (follow_children && !held) {
    attached.descendants = AttachDescendants(pid, targets_, *sampler_, [&](const ProcDir& child) {
      const bool is_theirs = !caller.restricted() || caller.Reaches(OwnerOf(child));
      return is_theirs ? absl::OkStatus() : NotYours(child.pid());
    });
    if (const Target* root = targets_.Find(pid)) attached.facts = root->facts();
  }
  last_attach_ = Now();
  return attached;
}

absl::Status Ingest::Detach(pid_t pid) {
  Drain();
  if (!targets_.Members(pid).empty()) {
    DetachFamily(pid);
    return absl::OkStatus();
  }
  const Target* child = targets_.Find(pid);
  if (child == nullptr) {
    return absl::NotFoundError(absl::StrCat(
        "process ", pid, " is not being sampled. `profctl status` lists those that are"));
  }
  const pid_t root = child->facts().root_pid;
  return absl::FailedPreconditionError(absl::StrCat("process ", pid, " is sampled as a child of ",
                                                    root, ". Run `profctl detach ", root, "`"));
}

void Ingest::DetachAll() {
  Drain();
  for (const ProcessFamily& family : targets_.Families()) DetachFamily(family.root);
}

void Ingest::DetachFamily(pid_t root) {
  roots_.erase(root);
  // A member may fork just before it is let go, so this repeats until no new one turns up.
  std::vector<pid_t> released;
  for (std::vector<pid_t> members; (members = targets_.Members(root)) != released;
       released = members) {
    for (const ProcessFamily& family : targets_.Families()) {
      if (family.root == root) sampler_->Detach(family);
    }
    targets_.Drain(Now());
  }
  const MonoTime now = Now();
  for (const pid_t pid : released) targets_.End(pid, State::kDetached, now);
  RecordLosses(now);
  targets_.FinishBatch(now);
}

uint64_t Ingest::Clear() {
  Threads().waits().Flush();
  cleared_at_ = Sync();
  account_.Clear();
  targets_.audit().ClearUnsampled();
  const uint64_t dropped = recorder_.Clear(cleared_at_);
  targets_.allocations().Clear(cleared_at_);
  targets_.ForEach([](Target& target) { target.ResetCounts(); });
  targets_.ForgetUnneeded();
  return dropped;
}

absl::StatusOr<v1::Settings> Ingest::Set(const v1::SetRequest& request) {
  const Duration period = FromNanos(request.period_ns()).time_since_epoch();
  if (request.has_period_ns()) RETURN_IF_ERROR(CheckPeriod(period));
  if (request.has_depth()) RETURN_IF_ERROR(CheckDepth(request.depth()));
  if (request.has_alloc_interval_bytes()) {
    RETURN_IF_ERROR(CheckAllocInterval(request.alloc_interval_bytes()));
  }
  Sync();
  if (request.has_off_cpu()) RETURN_IF_ERROR(threads_.KeepWatchingWaits(request.off_cpu()));
  if (request.has_period_ns() && period != options_.sampler.period) {
    SamplerConfig config = options_.sampler;
    config.period = period;
    RETURN_IF_ERROR(Reconfigure(config, /*slowdown=*/1));
    load_.ResetSlowdown();
  }
  if (request.has_depth()) recorder_.set_depth(request.depth());
  if (request.has_alloc_interval_bytes()) options_.heap.interval = request.alloc_interval_bytes();
  if (request.has_native_alloc()) options_.native_alloc = request.native_alloc();
  if (request.has_class_alloc()) keep_classes_on_ = request.class_alloc();
  UpdateClassWatch();
  return Settings();
}

std::vector<Ingest::Heap> Ingest::Heaps() {
  Drain();
  std::vector<Heap> heaps;
  targets_.ForEach([&](Target& target) {
    if (target.facts().state != State::kRunning) return;
    const TargetFacts& facts = target.facts();
    Heap& heap = heaps.emplace_back(Heap{facts.key, facts.pid, facts.root_pid, facts.is_picked});
    if (const TrackedHeap* tracked = targets_.allocations().HeapOf(target)) {
      heap.phase = tracked->View().status.phase;
      heap.tracker = tracked->tracker();
    }
  });
  return heaps;
}

void Ingest::AddHeap(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker,
                     uint64_t interval) {
  if (Target* target = targets_.Find(pid)) {
    targets_.allocations().AddHeap(*target, std::move(tracker), interval);
  }
}

void Ingest::FinishHeap(pid_t pid) {
  Drain();
  Target* target = targets_.Find(pid);
  if (target == nullptr) return;
  if (TrackedHeap* heap = targets_.allocations().HeapOf(*target)) heap->Finish(*target);
}

absl::Status Ingest::AddClassWatcher(const Scope& scope) {
  Drain();
  bool any_reports = false;
  targets_.ForEach([&](Target& target) {
    any_reports |= AllocationTable::ReportsClasses(target) && scope.Picks(target.facts()) &&
                   scope.Reaches(target);
  });
  if (!any_reports) {
    return absl::FailedPreconditionError(
        "no running target reports its objects, as Dart does, or a runtime through the SDK. For "
        "calls to malloc, use --kind=native-alloc");
  }
  class_watchers_.push_back(&scope);
  UpdateClassWatch();
  return absl::OkStatus();
}

void Ingest::RemoveClassWatcher(const Scope& scope) {
  Drain();
  std::erase(class_watchers_, &scope);
  UpdateClassWatch();
}

void Ingest::UpdateClassWatch() {
  const bool on = keep_classes_on_ || !class_watchers_.empty();
  targets_.allocations().WatchClasses(on ? options_.heap.interval : 0, [this](Target& target) {
    return keep_classes_on_ || std::ranges::any_of(class_watchers_, [&](const Scope* scope) {
             return scope->Picks(target.facts()) && scope->Reaches(target);
           });
  });
  Drain();
}

ThreadWatch& Ingest::Threads() {
  Drain();
  return threads_;
}

v1::Settings Ingest::Settings() const {
  v1::Settings settings;
  settings.set_off_cpu(threads_.keeps_watching_waits());
  settings.set_auto_stack_copy(options_.auto_stack_copy);
  settings.set_period_ns(options_.sampler.period.count());
  settings.set_depth(recorder_.depth());
  settings.set_stack_copy_bytes(options_.sampler.stack_copy_bytes);
  settings.set_buffer_bytes(options_.buffer_bytes);
  settings.set_follow_children(options_.sampler.follow_children);
  settings.set_native_alloc(options_.native_alloc);
  settings.set_class_alloc(keep_classes_on_);
  settings.set_alloc_interval_bytes(options_.heap.interval);
  return settings;
}

Capturer Ingest::Capturing() {
  const MonoTime now = Sync();
  return {targets_, recorder_, threads_.waits(), account_,
          options_, period(),  BlindSpot(),      {cleared_at_, now}};
}

Capture Ingest::Report(v1::GetStatusResponse& status, const Scope& scope) {
  const Capturer capturer = Capturing();
  const SamplerInfo sampler = sampler_->Info();
  status.set_sampler(sampler.name);
  status.set_events(sampler.events);
  status.set_samples_kernel(sampler.samples_kernel);
  status.set_ring_bytes(sampler.ring_bytes);
  status.mutable_advice()->Add(sampler_advice_.begin(), sampler_advice_.end());
  status.mutable_advice()->Add(sampler.advice.begin(), sampler.advice.end());
  *status.mutable_settings() = Settings();

  const SampleStore& store = recorder_.store(SampleKind::kCpu);
  *status.mutable_losses() = account_.losses();
  status.mutable_losses()->set_unsampled_ns(targets_.audit().unsampled().count());
  ExplainUnsampledTime(capturer.blind_spot, *status.mutable_losses());
  status.mutable_losses()->set_aged_out(store.aged_out());
  status.mutable_losses()->set_unknown_tags(recorder_.unknown_tags());
  status.set_samples_stored(store.stored());
  status.set_stored_bytes(recorder_.stored_bytes());
  status.set_samples_taken(account_.taken());
  status.set_sampling_period_ns(period().count());
  status.set_stalled_calls(Patience::CallsLeftBehind());
  status.set_ingest_threads(recorder_.lanes());
  if (period() != options_.sampler.period) status.add_advice(AdviceOnOverload(period()));

  return capturer.Describe(scope);
}

}  // namespace profd
