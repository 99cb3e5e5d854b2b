#include "engine/tracking/runtime/sdk_follower.h"

#include <algorithm>

#include "collector/proc/namespaces.h"

namespace profd {
namespace {

// Enough to take in a full table of code at once.
constexpr int kMaxReadsPerPoll = 32;

static_assert(static_cast<int>(SdkCodeEvent::Tier::kUnoptimized) ==
              static_cast<int>(JitCode::Tier::kUnoptimized));
static_assert(static_cast<int>(SdkCodeEvent::Tier::kStub) ==
              static_cast<int>(JitCode::Tier::kStub));

}  // namespace

SdkFollower::SdkFollower(std::shared_ptr<const ProcDir> process, SdkSegment segment,
                         std::shared_ptr<CodeTimeline> timeline)
    : process_(std::move(process)),
      shares_pid_namespace_(IsInOurPidNamespace(*process_)),
      segment_(std::move(segment)),
      timeline_(std::move(timeline)) {
  Poll();
}

void SdkFollower::Poll() {
  polled_at_ = Now();
  tags_.KeepWatching();
  std::vector<SdkCodeEvent> events = code_.Read();
  for (int reads = 1; code_.has_backlog() && reads < kMaxReadsPerPoll; ++reads) {
    std::ranges::move(code_.Read(), std::back_inserter(events));
  }
  std::ranges::sort(events, {}, [](const SdkCodeEvent& it) { return std::pair(it.time, it.kind); });
  for (SdkCodeEvent& event : events) {
    // An event is seen late if its call was still under way, when the code cannot have run.
    last_event_ = std::max(last_event_, event.time);
    event.kind == SdkCodeEvent::Kind::kLoad ? Load(event) : Retire(event);
  }
}

void SdkFollower::Load(SdkCodeEvent& event) {
  auto overlapped = live_.lower_bound(event.range.start);
  if (overlapped != live_.begin() && std::prev(overlapped)->second.end > event.range.start) {
    --overlapped;
  }
  live_.erase(overlapped, live_.lower_bound(event.range.end));
  live_[event.range.start] = {event.range.end, event.id};
  refused_code_ += !timeline_->Load({.range = event.range,
                                     .name = std::move(event.name),
                                     .file = std::move(event.file),
                                     .line = event.line,
                                     .tier = static_cast<JitCode::Tier>(event.tier),
                                     .invisible = event.invisible},
                                    Moment::Exactly(last_event_));
}

void SdkFollower::Retire(const SdkCodeEvent& event) {
  const auto live = live_.find(event.range.start);
  if (live == live_.end() || live->second.id != event.id) return;
  live_.erase(live);
  timeline_->Unload(event.range, Moment::Exactly(last_event_));
}

AddressRange SdkFollower::ReplacedCodeAt(VirtualAddress pc, MonoTime time) {
  if (time > polled_at_) Poll();
  if (!has_published_code()) return {};
  const Ownership owner = timeline_->OwnerAt(pc, time);
  if (owner.kind != Ownership::Kind::kOwned || !owner.loaded.exact()) return {};
  const auto live = live_.find(owner.code->range.start);
  const bool is_there = !owner.dead && (live == live_.end() || code_.IsLive(live->second.id));
  return is_there ? AddressRange{} : owner.code->range;
}

void SdkFollower::StartThread(pid_t tid) {
  ForgetThread(tid);
  InnerTid(tid);
}

std::optional<pid_t> SdkFollower::InnerTid(pid_t tid) {
  if (shares_pid_namespace_) return tid;
  const auto [known, is_new] = inner_tids_.try_emplace(tid);
  if (is_new) {
    if (const auto status = process_->ThreadStatus(tid); status.ok()) {
      known->second = status->inner_id;
    }
  }
  return known->second;
}

bool SdkFollower::Tag(SampleContext& context, MonoTime time) {
  const std::optional<pid_t> tid = InnerTid(context.tid);
  const ThreadTags tags = tid ? tags_.TagsAt(*tid, time) : kLostTags;
  Apply(tags, context);
  return !tags.any_lost();
}

void SdkFollower::Apply(ThreadTags tags, SampleContext& context) {
  const TagNames& names = tags_.names();
  context.vm_tag = names.NameOf(tags.vm);
  context.vm_entry = names.NameOf(tags.entry);
  context.user_tag = names.NameOf(tags.user);
  context.task = names.NameOf(tags.task);
}

void SdkFollower::DrainObjects(MonoTime until, uint64_t interval,
                               absl::FunctionRef<void(const ClassAllocation&)> deliver) {
  if (interval == 0) return objects_.reset();
  if (!objects_) objects_.emplace(segment_, interval);
  objects_->set_interval(interval);
  objects_->Drain(until, deliver);
  missed_objects_ |= objects_->lapses() > 0;
}

std::optional<pid_t> SdkFollower::ThreadOf(const ClassAllocation& object) {
  if (object.dropped_samples > 0) return std::nullopt;
  if (shares_pid_namespace_) return object.inner_tid;
  for (const auto& [tid, inner] : inner_tids_) {
    if (inner == object.inner_tid) return tid;
  }
  for (const pid_t tid : process_->Threads()) {
    if (InnerTid(tid) == object.inner_tid) return tid;
  }
  return std::nullopt;
}

void SdkFollower::Describe(const ClassAllocation& object, SampleContext& context) {
  context.class_name = objects_->ClassName(object.class_index);
  Apply(object.dropped_samples > 0 ? kLostTags : tags_.names().Decode(segment_, object.tags),
        context);
}

}  // namespace profd
