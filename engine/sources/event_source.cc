#include "engine/sources/event_source.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/status.h"
#include "base/units.h"
#include "engine/quota/charge_scope.h"

namespace profd {

namespace {

// A small part of what a ring holds.
constexpr auto kOpeningSlice = std::chrono::milliseconds(10);
// A note tells of events without a sample if they are more than this part of all.
constexpr uint64_t kNegligiblePart = 10;

absl::Status CannotSample(const std::string& name, const absl::Status& refusal) {
  if (refusal.ok()) return {};
  return {refusal.code(), absl::StrCat("cannot sample ", name, ": ", refusal.message())};
}

}  // namespace

// The events that were opened on one process.
struct EventSource::Stream {
  explicit Stream(std::shared_ptr<Group> of) : group(std::move(of)) {}
  ~Stream() {
    if (events != nullptr) group->counted_by_closed_streams += events->Count();
  }

  const std::shared_ptr<Group> group;
  QuotaLease descriptors{group->quota.lock(), Resource::kPerfEvents};
  std::unique_ptr<EventStream> events;
};

absl::StatusOr<Source::Lease> EventSource::Enable(const v1::FetchRequest& /*request*/,
                                                  const Scope& scope, Duration duration) {
  IngestThread& thread = context_.thread;
  if (thread.Call([&] { return std::ranges::count(scopes_, &everything_) > 0; })) return Lease();
  RETURN_IF_ERROR(thread.Call([&] { return Add(scope); }));
  Lease lease{absl::StrCat("Watching ", name_, " for ", FormatDuration(duration), "."),
              Hold(thread, [this, &scope] { Remove(scope); })};
  while (!thread.Call([&] { return OpenSome(); })) {
  }
  RETURN_IF_ERROR(thread.Call([&] { return CheckAnyIsWatched(scope); }));
  return lease;
}

// It comes at profd's start, when few processes are attached.
absl::Status EventSource::KeepOn(const v1::FetchRequest& /*request*/) {
  RETURN_IF_ERROR(Add(everything_));
  while (!OpenSome()) context_.targets.Update();
  absl::Status status = CheckAnyIsWatched(everything_);
  if (!status.ok()) Remove(everything_);
  return status;
}

absl::Status EventSource::Add(const Scope& scope) {
  RETURN_IF_ERROR(CannotSample(name_, context_.sampler.CheckEvent(name_)));
  scopes_.push_back(&scope);
  Flush();
  context_.targets.ForEach([&](Target& target) {
    if (!target.facts().is_running() || !scope.Takes(target)) return;
    unopened_.push_back(target.facts().pid);
    const auto group = groups_.find(target.quota()->id());
    if (group != groups_.end() &&
        std::ranges::all_of(group->second->streams, &std::weak_ptr<Stream>::expired)) {
      groups_.erase(group);
    }
  });
  return {};
}

bool EventSource::OpenSome() {
  const MonoTime end = context_.Now() + kOpeningSlice;
  for (; !unopened_.empty() && context_.Now() < end; unopened_.pop_front()) {
    Target* target = context_.targets.Find(unopened_.front());
    if (target == nullptr || watched_.contains(target->facts().key)) continue;
    if (!IsWanted(*target) || !Open(*target)) log_.watched.End(target->facts().key, context_.Now());
  }
  return unopened_.empty();
}

absl::Status EventSource::CheckAnyIsWatched(const Scope& scope) {
  absl::Status refusal;
  bool any_watched = false;
  context_.targets.ForEach([&](Target& target) {
    const auto group = groups_.find(target.quota()->id());
    if (!target.facts().is_running() || !scope.Takes(target) || group == groups_.end()) return;
    any_watched |= watched_.contains(target.facts().key);
    const auto refused = group->second->refusals.find(target.facts().pid);
    if (refused != group->second->refusals.end()) refusal.Update(refused->second);
  });
  return any_watched ? absl::OkStatus() : CannotSample(name_, refusal);
}

// A process that is no longer wanted goes on being sampled if its events serve one that is.
void EventSource::Remove(const Scope& scope) {
  Flush();
  std::erase(scopes_, &scope);
  absl::flat_hash_set<std::shared_ptr<Stream>> needed;
  context_.targets.ForEach([&](Target& target) {
    const auto watched = watched_.find(target.facts().key);
    if (watched == watched_.end() || !IsWanted(target)) return;
    needed.insert(watched->second.streams.begin(), watched->second.streams.end());
  });
  absl::erase_if(watched_, [&](const auto& entry) {
    const auto is_needed = [&](const auto& stream) { return needed.contains(stream); };
    if (std::ranges::any_of(entry.second.streams, is_needed)) return false;
    log_.watched.End(entry.first, context_.Now());
    return true;
  });
}

bool EventSource::IsWanted(Target& target) const {
  return std::ranges::any_of(scopes_, [&](const Scope* scope) { return scope->Takes(target); });
}

bool EventSource::Open(Target& target) {
  const ChargeScope charge(target.quota(), Work::kEvents);
  const Process* process = target.OpenProcess();
  if (process == nullptr) return false;
  std::shared_ptr<Group>& group = groups_[target.quota()->id()];
  if (group == nullptr) {
    group = std::make_shared<Group>(Group{
        .quota = target.quota(), .rate = SampleRate(context_.targets.host().CountAllowedCpus())});
  }
  const auto stream = std::make_shared<Stream>(group);
  const auto reserve = [&](size_t count) {
    const bool has_room = target.quota()->HasRoom(Resource::kPerfEvents, count);
    if (has_room) stream->descriptors.Set(count);
    return has_room;
  };
  absl::StatusOr<std::unique_ptr<EventStream>> events = context_.sampler.OpenEvent(
      *process, {.name = name_,
                 .follow_children = target.facts().follows_children,
                 .period = group->period,
                 .reserve = reserve,
                 .receive = std::bind_front(&EventSource::Record, this, std::ref(*group))});
  if (!events.ok()) {
    if (!absl::IsNotFound(events.status())) group->refusals[target.facts().pid] = events.status();
    return false;
  }
  group->refusals.erase(target.facts().pid);
  stream->events = *std::move(events);
  misses_kernel_ = !stream->events->counts_kernel();
  Watched& watched = watched_[target.facts().key];
  watched.streams.push_back(stream);
  group->streams.push_back(stream);
  watched.since = context_.Now();
  watched.owner = context_.targets.host().OwnerOf(*process);
  log_.watched.Begin(target.facts().key, watched.since);
  return true;
}

Duration EventSource::Poll() {
  absl::flat_hash_set<const Group*> flooding;
  for (const auto& [quota, group] : groups_) {
    const uint64_t needed = group->rate.TakeNeededPeriod();
    if (needed <= group->period) continue;
    group->period = needed;
    flooding.insert(group.get());
  }
  if (!flooding.empty()) Reopen(flooding);
  return OpenSome() ? Duration::max() : Duration();
}

// The kernel does not pass a new period on to inherited events, so all are opened anew.
void EventSource::Reopen(const absl::flat_hash_set<const Group*>& groups) {
  const auto is_theirs = [&](const auto& stream) { return groups.contains(stream->group.get()); };
  context_.targets.ForEach([&](Target& target) {
    const auto watched = watched_.find(target.facts().key);
    if (watched == watched_.end() || std::ranges::none_of(watched->second.streams, is_theirs))
      return;
    watched_.erase(watched);
    unopened_.push_back(target.facts().pid);
  });
}

// A child that began while its parent's events were being opened may or may not have them. The
// sampler closes whichever turn out to be doubled.
void EventSource::OnStart(Target& target, const Target* parent) {
  if (scopes_.empty()) return;
  const auto origin = parent != nullptr ? watched_.find(parent->facts().key) : watched_.end();
  const std::optional<Watched> inherited =
      origin != watched_.end() ? std::optional(origin->second) : std::nullopt;
  const ProcessKey key = target.facts().key;
  if (inherited && target.started() >= inherited->since) {
    watched_[key] = *inherited;
    return log_.watched.Begin(key, target.facts().watched.from);
  }
  if (!IsWanted(target) || !Open(target) || !inherited) return;
  std::ranges::copy(inherited->streams, std::back_inserter(watched_[key].streams));
}

void EventSource::OnExec(const Target& previous, Target& next) {
  auto watched = watched_.extract(previous.facts().key);
  if (watched.empty()) return;
  const std::optional<Owner> owner = watched.mapped().owner;
  watched_[next.facts().key] = std::move(watched.mapped());
  log_.watched.Begin(next.facts().key, next.facts().watched.from);
  // The kernel takes its events from a process that gains privilege.
  const Process* process = owner ? next.OpenProcess() : nullptr;
  if (process != nullptr && context_.targets.host().OwnerOf(*process) != owner && IsWanted(next)) {
    Open(next);
  }
}

void EventSource::Record(Group& group, const SampleEvent& sample, uint64_t count) {
  group.rate.Add(sample.origin.time, count);
  group.sampled += count;
  Target* target = context_.targets.Find(sample.origin.pid);
  if (target == nullptr || count == 0 || context_.targets.is_held(*target) ||
      !watched_.contains(target->facts().key)) {
    return;
  }
  context_.recorder.Flush();
  SampleContext context = target->threads().FindOrRead(sample.origin.tid).OfThreadAlone();
  target->Tag(context, sample);
  if (sample.in_kernel && context.vm_tag.empty()) context.vm_tag = "Kernel";
  const bool has_state = sample.has_state && target->OwnsRegisters(sample);
  context_.recorder.Record(log_, *target,
                           {.context = context,
                            .time = sample.origin.time,
                            .state = has_state ? &sample.state : nullptr,
                            .stand_in = StoredFrame::Marker::kNoUserStack,
                            .kernel_stack = sample.kernel_stack,
                            .probe = sample.probe,
                            .count = count});
}

void EventSource::KeepHouse(MonoTime now) {
  absl::erase_if(groups_, [](const auto& entry) { return entry.second->quota.expired(); });
  if (scopes_.empty()) return;
  for (const auto& [quota, group] : groups_) {
    std::erase_if(group->streams, std::mem_fn(&std::weak_ptr<Stream>::expired));
  }
  const SamplerLosses lost = context_.sampler.Losses();
  v1::Losses totals;
  totals.set_ring_full(lost.event_samples);
  totals.set_throttles(lost.event_throttles);
  losses_.Record(now, totals);
}

Source::Plan EventSource::PlanCapture(const v1::FetchRequest& /*request*/) {
  return {.store = &log_.store,
          .rounds_of = [this](Target& target) { return log_.RoundsOf(target); }};
}

void EventSource::AddNotes(const Group& group, pid_t pid, Capture& capture) const {
  const std::string whose = absl::StrCat("Process ", pid, " and its relatives");
  if (group.period != 0) {
    capture.notes.push_back(absl::StrCat(
        whose, " gave too many samples, so profd changed to one in every ",
        FormatCount(group.period), " ", name_, ". That left a gap of some milliseconds."));
  }
  uint64_t counted = group.counted_by_closed_streams;
  for (const std::weak_ptr<Stream>& each : group.streams) {
    if (const std::shared_ptr<Stream> stream = each.lock()) counted += stream->events->Count();
  }
  if (group.sampled + counted / kNegligiblePart >= counted) return;
  capture.notes.push_back(absl::StrCat(
      whose, " had ", FormatCount(counted), " ", name_,
      " while they were watched, but samples stand for only ", FormatCount(group.sampled),
      ". The rest were lost, or were too few in their thread for a sample."));
}

absl::Status EventSource::Complete(const v1::FetchRequest& /*request*/, const Selection& selection,
                                   Capture& capture) {
  v1::Header& header = capture.header;
  header.mutable_sample_type()->set_name(name_);
  header.mutable_sample_type()->set_unit("count");
  *header.mutable_losses() = losses_.Within({capture.window.from, selection.window.until});
  if (misses_kernel_) {
    capture.notes.push_back(
        absl::StrCat("This leaves out the ", name_,
                     " of system calls. Run profd with sudo to count those too."));
  }
  absl::flat_hash_set<QuotaId> noted;
  for (const Target* target : selection.targets) {
    const auto group = groups_.find(target->quota()->id());
    if (group == groups_.end()) continue;
    const Group& known = *group->second;
    if (const auto it = known.refusals.find(target->facts().pid); it != known.refusals.end()) {
      capture.notes.push_back(absl::StrCat("The ", name_, " of process ", it->first,
                                           " are not seen: ", it->second.message(), "."));
    }
    if (noted.insert(group->first).second) AddNotes(known, target->facts().group->pid, capture);
  }
  capture.explain_empty = [name = name_](const Capture& /*empty*/) {
    return absl::StrCat("There were no ", name,
                        " in this window, or they were not watched then. They are watched only "
                        "during a fetch with --duration, or by a profd that has --kind=event.");
  };
  return {};
}

}  // namespace profd
