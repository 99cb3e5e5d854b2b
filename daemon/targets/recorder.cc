#include "daemon/targets/recorder.h"

#include <algorithm>

#include "collector/proc/process_memory.h"

namespace profd {
namespace {

// About what an ended target holds for as long as it has samples in a store.
constexpr size_t kTargetBytes = 2048;

}  // namespace

Recorder::Recorder(size_t buffer_bytes, size_t depth)
    : buffer_bytes_(buffer_bytes),
      stores_{SampleStore(buffer_bytes), SampleStore(buffer_bytes), SampleStore(buffer_bytes)},
      depth_(depth) {}

void Recorder::Record(Target& target, const SampleEvent& sample) {
  Walk walk;
  if (sample.has_state && target.OwnsRegisters(sample)) {
    walk = Unwind(target, sample.state, sample.origin.time);
  } else {
    frames_.assign(1, kNoUserStackFrame);
    if (!sample.in_kernel) target.Advise("It runs 32-bit code, whose stacks profd cannot walk.");
  }
  SampleContext& context = target.ContextOf(sample.origin.tid);
  context.period = sample.period;
  unknown_tags_ += !target.Tag(context, sample);
  if (sample.in_kernel && context.vm_tag.empty()) context.vm_tag = "Kernel";
  Store(SampleKind::kCpu, target, {context, sample.origin.time, frames_, walk.end}, walk);
  target.CountCpuSample(walk.end);
}

NewSample Recorder::Record(Target& target, const AllocationSample& sample) {
  frames_.assign(1, kDroppedFrame);
  const Walk walk = sample.state != nullptr ? Unwind(target, *sample.state, sample.time) : Walk();
  frames_.erase(frames_.begin(),
                frames_.begin() + std::min(sample.allocator_frames, frames_.size() - 1));
  const NewSample stored{sample.context, sample.time, frames_, walk.end, sample.allocation};
  Store(sample.kind, target, stored, walk);
  return stored;
}

Walk Recorder::Unwind(Target& target, const ThreadState& state, MonoTime time) {
  const ProcessMemory memory(target.facts().pid);
  GeneratedCode generated{.memory = memory,
                          .program = target.facts().key,
                          .time = time,
                          .published = target.code().get(),
                          .keeps_frame_pointers = target.runtime().keeps_frame_pointers()};
  if (SdkFollower* sdk = target.sdk()) {
    generated.replaced_leaf = sdk->ReplacedCodeAt(state.registers[kProgramCounter], time);
    // ReplacedCodeAt speaks of this very instant, so an earlier look at the code will not do.
    if (sdk->has_published_code()) unwinder_.FinishBatch();
  }
  return unwinder_.Unwind(state, target.space(), generated, depth_, frames_);
}

void Recorder::Store(SampleKind kind, Target& target, const NewSample& sample, const Walk& walk) {
  SampleStore& store = stores_[static_cast<size_t>(kind)];
  if (store.stored() == 0) {
    const size_t in_use = 1 + std::ranges::count_if(stores_, &SampleStore::stored);
    for (SampleStore& each : stores_) each.SetCapacity(buffer_bytes_ / in_use);
  }
  store.Add(sample);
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

void Recorder::KeepHistories(const absl::flat_hash_set<SeriesKey>& known) {
  for (SampleStore& store : stores_) store.KeepHistories(known);
}

size_t Recorder::stored_bytes() const {
  size_t bytes = 0;
  for (const SampleStore& store : stores_) bytes += store.bytes();
  return bytes;
}

}  // namespace profd
