#include "daemon/targets/recorder.h"

#include <algorithm>

#include "base/prefetch.h"
#include "daemon/targets/turn.h"
#include "profile/tags.h"

namespace profd {
namespace {

// About what an ended target holds for as long as it has samples in a store.
constexpr size_t kTargetBytes = 2048;
// Allocation samples cannot be passed over, but past this they lose their stacks.
constexpr uint32_t kLongestStrideForAllocations = 4;

}  // namespace

Recorder::Recorder(size_t buffer_bytes, size_t depth, bool continue_stacks)
    : buffer_bytes_(buffer_bytes),
      stores_{SampleStore(buffer_bytes), SampleStore(buffer_bytes), SampleStore(buffer_bytes),
              SampleStore(buffer_bytes)},
      walker_(depth, continue_stacks),
      pipeline_(
          [this](size_t lane, size_t slot) { walker_.UnwindAll(lane, chunks_[slot].samples()); },
          [this](size_t slot) { Finish(chunks_[slot]); }) {}

void Recorder::SetLanes(size_t lanes) {
  if (lanes > 1) chunks_.resize(Pipeline::kSlots);
  walker_.AddLanes(lanes);
  pipeline_.SetLanes(lanes);
}

void Recorder::Enqueue(Target& target, const SampleEvent& sample) {
  Chunk& chunk = chunks_[pipeline_.open_slot()];
  QueuedSample& queued = chunk.room[chunk.size++];
  queued.target = &target;
  queued.program = WalkedProgram::Of(target);
  queued.event = sample;
  if (sample.dart != nullptr) queued.event.dart = &(queued.dart = *sample.dart);
  queued.has_user_stack = sample.has_state && target.OwnsRegisters(sample) &&
                          IsUserCode(sample.state.registers[kProgramCounter]);
  const bool may_grow = queued.program.runs_generated_code && lanes() == 1;
  if (chunk.size >= (may_grow ? kLargestChunk : kUsualChunk)) pipeline_.Submit();
}

void Recorder::Settle() {
  if (chunks_[pipeline_.open_slot()].size > 0) pipeline_.Submit();
  pipeline_.Settle();
}

void Recorder::Finish(Chunk& chunk) {
  const std::span<QueuedSample> samples = chunk.samples();
  chunk.size = 0;
  for (const QueuedSample& sample : samples) {
    Prefetch(&sample.stride);
    Prefetch(&sample.frames);
  }
  for (auto next = samples.begin(); next != samples.end();) {
    Share& share = *next->program.share;
    Duration walks{};
    {
      const Turn turn(next->target->share(), Work::kSamples);
      for (; next != samples.end() && next->program.share == &share; ++next) {
        // Another CPU may have written them.
        if (next + 1 != samples.end()) PrefetchAll(std::as_bytes(std::span(next[1].frames)));
        walks += next->cost;
        Finish(*next);
      }
    }
    walk_time_ += walks;
    share.Charge(Work::kSamples, walks / lanes(), Now());
  }
}

void Recorder::Finish(QueuedSample& queued) {
  Target& target = *queued.target;
  const SampleEvent& sample = queued.event;
  if (queued.stride == 0) {
    queued.program.share->Drop(&Drops::thinned);
    return queued.program.share->Note(Excess::kSampleTime);
  }
  const bool continued = queued.has_user_stack && walker_.Finish(queued);
  if (!queued.has_user_stack) {
    queued.frames.assign(1, kNoUserStackFrame);
    if (!sample.in_kernel && !sample.has_state)
      target.Advise("It runs 32-bit code, whose stacks profd cannot walk.");
  }
  if (!sample.kernel_stack.empty()) AddKernelFrames(sample.kernel_stack, queued.frames);
  SampleContext& context = target.ContextOf(sample.origin.tid);
  context.period = sample.period * queued.stride;
  unknown_tags_ += !target.Tag(context, sample);
  if (sample.in_kernel && context.vm_tag.empty()) context.vm_tag = "Kernel";
  const NewSample stored{.context = context,
                         .time = sample.origin.time,
                         .frames = queued.frames,
                         .end = queued.walk.end,
                         .continued = continued};
  Store(SampleKind::kCpu, target, stored, queued.walk);
  target.CountCpuSample(stored.end, stored.continued);
  target.cpu_account()->AddSample(sample.period, queued.stride);
  for (CpuSampleListener* listener : listeners_) listener->OnCpuSample(target, stored);
}

NewSample Recorder::Record(Target& target, const AllocationSample& sample) {
  frames_.assign(1, kDroppedFrame);
  // The agent's memory is the target's to write.
  bool has_stack = sample.state != nullptr && IsUserCode(sample.state->registers[kProgramCounter]);
  if (has_stack && target.share()->Stride(Now()) > kLongestStrideForAllocations) {
    has_stack = false;
    target.share()->Note(Excess::kSampleTime);
  }
  const Turn turn(target.share(), Work::kSamples);
  const Walk walk =
      has_stack ? walker_.Unwind(target, *sample.state, sample.time, frames_) : Walk();
  frames_.erase(frames_.begin(),
                frames_.begin() + std::min(sample.allocator_frames, frames_.size() - 1));
  const NewSample stored{sample.context, sample.time, frames_, walk.end, sample.allocation};
  Store(sample.kind, target, stored, walk);
  return stored;
}

void Recorder::Record(const TimeSheet::Entry& entry) {
  const Sighting& seen = *entry.seen;
  SampleContext context = seen.context;
  context.state = entry.state;
  // The span is the weight, so waits need not differ by the period of the day.
  context.period = std::chrono::microseconds(1);
  std::span<const VirtualAddress> frames = seen.frames;
  if (entry.state == RunState::kBlocked) context.vm_tag = kBlockedTag;
  if (entry.state == RunState::kPreempted) {
    context.vm_tag = kPreemptedTag;
    // The kernel shows no stack of a runnable thread.
    context.vm_entry = frames.front() == kUnsampledFrame ? "" : "[Estimated Stack]";
    frames = {std::ranges::find_if_not(frames, IsKernelFrame), frames.end()};
  }
  Add(SampleKind::kWall, {context, entry.time, frames, seen.end, {}, entry.span, seen.continued});
}

// All or none, since a part of them would be given a wrong caller.
void Recorder::AddKernelFrames(std::span<const uint64_t> stack,
                               std::vector<VirtualAddress>& frames) const {
  if (frames.size() + stack.size() > depth() || !std::ranges::all_of(stack, IsKernelFrame)) return;
  frames.insert(frames.begin(), stack.begin(), stack.end());
  for (size_t caller = 1; caller < stack.size(); ++caller) --frames[caller];
}

SampleStore& Recorder::Add(SampleKind kind, const NewSample& sample) {
  SampleStore& store = stores_[static_cast<size_t>(kind)];
  if (store.stored() == 0) {
    const size_t in_use = 1 + std::ranges::count_if(stores_, &SampleStore::stored);
    for (SampleStore& each : stores_) each.SetCapacity(buffer_bytes_ / in_use);
  }
  store.Add(sample);
  last_stored_[sample.context.process][static_cast<size_t>(kind)] = store.latest();
  return store;
}

void Recorder::Store(SampleKind kind, Target& target, const NewSample& sample, const Walk& walk) {
  SampleStore& store = Add(kind, sample);
  if (target.facts().last_sample == MonoTime()) store.Charge(kTargetBytes);
  target.NoteSample(sample.time, walk.passed_generated_code);
}

uint64_t Recorder::Clear(MonoTime now) {
  uint64_t dropped = 0;
  for (SampleStore& store : stores_) {
    dropped += store.stored();
    store.Clear(now);
  }
  unknown_tags_ = 0;
  return dropped;
}

MonoTime Recorder::OldestSample(SeriesKey series) const {
  MonoTime earliest_held = MonoTime::max();
  MonoTime latest_evicted;
  for (const SampleStore& each : stores_) {
    const MonoTime since = each.HistoryOf(series).complete_since;
    if (each.Holds(series)) earliest_held = std::min(earliest_held, since);
    latest_evicted = std::max(latest_evicted, since);
  }
  return std::min(earliest_held, latest_evicted);
}

bool Recorder::Holds(const TargetFacts& target) const {
  const auto last = last_stored_.find(target.key);
  for (size_t kind = 0; last != last_stored_.end() && kind < stores_.size(); ++kind) {
    const MonoTime time = last->second[kind];
    if (time != MonoTime() && time >= stores_[kind].HistoryOf(target.series->key).complete_since)
      return true;
  }
  return false;
}

void Recorder::Forget(ProcessKey process) {
  last_stored_.erase(process);
  for (WatchLog& log : watch_logs_) log.Forget(process);
}

void Recorder::KeepHistories(const absl::flat_hash_set<SeriesKey>& known) {
  for (SampleStore& store : stores_) store.KeepHistories(known);
}

size_t Recorder::stored_bytes() const {
  size_t bytes = 0;
  for (const SampleStore& store : stores_) bytes += store.bytes();
  return bytes;
}

}  // namespace profd
