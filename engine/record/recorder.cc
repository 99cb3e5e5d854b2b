#include "engine/record/recorder.h"

#include <algorithm>
#include <array>

#include "base/prefetch.h"
#include "engine/quota/charge_scope.h"

namespace profd {
namespace {

// About what an ended target holds for as long as it has samples in a store.
constexpr size_t kTargetBytes = 2048;
// Past this, weighted samples lose their stacks.
constexpr uint32_t kLongestStrideForStacks = 4;

constexpr std::array<VirtualAddress, 1> kNoUserStack = {
    StoredFrame(StoredFrame::Marker::kNoUserStack).bits()};

}  // namespace

Recorder::Recorder(const Host& host, size_t buffer_bytes, size_t depth, bool continue_stacks)
    : clock_(host.clock()),
      buffer_bytes_(buffer_bytes),
      walker_(host, depth, continue_stacks),
      pipeline_([this](size_t worker,
                       size_t slot) { walker_.UnwindAll(worker, chunks_[slot].samples()); },
                [this](size_t slot) { Finish(chunks_[slot]); }) {
  NewLog();
}

void Recorder::SetWorkers(size_t workers) {
  if (workers > 1) chunks_.resize(Pipeline::kSlots);
  walker_.AddWorkers(workers);
  pipeline_.SetWorkers(workers);
}

void Recorder::Enqueue(Target& target, const SampleEvent& sample) {
  Chunk& chunk = chunks_[pipeline_.open_slot()];
  QueuedSample& queued = chunk.room[chunk.size++];
  queued.target = &target;
  queued.program = WalkedProgram::Of(target);
  queued.event = sample;
  queued.probe.assign(sample.probe.begin(), sample.probe.end());
  queued.event.probe = queued.probe;
  queued.has_user_stack = sample.has_state && target.OwnsRegisters(sample) &&
                          StoredFrame::IsUserAddress(sample.state.registers[kProgramCounter]);
  const bool may_grow = queued.program.runs_generated_code && workers() == 1;
  if (chunk.size >= (may_grow ? kLargestChunk : kUsualChunk)) pipeline_.Submit();
}

void Recorder::Flush() {
  thread_.Check();
  if (chunks_[pipeline_.open_slot()].size > 0) pipeline_.Submit();
  pipeline_.Flush();
}

void Recorder::Finish(Chunk& chunk) {
  const std::span<QueuedSample> samples = chunk.samples();
  chunk.size = 0;
  for (const QueuedSample& sample : samples) {
    Prefetch(&sample.stride);
    Prefetch(&sample.frames);
  }
  for (auto next = samples.begin(); next != samples.end();) {
    Quota& quota = *next->program.quota;
    Duration walks{};
    {
      const ChargeScope charge(next->target->quota(), Work::kSamples);
      for (; next != samples.end() && next->program.quota == &quota; ++next) {
        // Another CPU may have written them.
        if (next + 1 != samples.end()) PrefetchAll(std::as_bytes(std::span(next[1].frames)));
        walks += next->cost;
        Finish(*next);
      }
    }
    walk_time_ += walks;
    quota.Charge(Work::kSamples, walks / workers(), clock_.Now());
  }
}

void Recorder::Finish(QueuedSample& queued) {
  Target& target = *queued.target;
  const SampleEvent& sample = queued.event;
  if (queued.stride == 0) {
    queued.program.quota->Drop(&Drops::thinned);
    return queued.program.quota->Note(Excess::kSampleTime);
  }
  const bool continued = queued.has_user_stack && walker_.Finish(queued);
  if (!queued.has_user_stack && !sample.in_kernel && !sample.has_state) {
    target.facts().Advise("It runs 32-bit code, whose stacks profd cannot walk.");
  }
  SetFrames(sample.kernel_stack,
            queued.has_user_stack ? std::span<const VirtualAddress>(queued.frames) : kNoUserStack);
  SampleContext& context = target.threads().FindOrRead(sample.origin.tid);
  context.period = sample.period * queued.stride;
  unknown_tags_ += !target.Tag(context, sample);
  if (sample.in_kernel && context.vm_tag.empty()) context.vm_tag = "Kernel";
  const NewSample stored{.context = context,
                         .time = sample.origin.time,
                         .frames = frames_,
                         .end = queued.walk.end,
                         .continued = continued};
  Store(logs_.front(), target, stored, queued.walk);
  TargetFacts& facts = target.facts();
  ++facts.samples;
  facts.complete_stacks += stored.end == WalkEnd::kComplete;
  facts.continued_stacks += continued;
  target.cpu_account()->AddSample(sample.period, queued.stride);
  for (CpuSampleListener* listener : listeners_) listener->OnCpuSample(target, stored);
}

NewSample Recorder::Record(SampleLog& log, Target& target, const WeightedSample& sample) {
  // A process can write to the memory that its allocations' registers come from.
  bool has_stack = sample.state != nullptr &&
                   StoredFrame::IsUserAddress(sample.state->registers[kProgramCounter]);
  StoredFrame stand_in = sample.stand_in;
  if (has_stack && target.quota()->Stride(clock_.Now()) > kLongestStrideForStacks) {
    has_stack = false;
    stand_in = StoredFrame::Marker::kDropped;
    target.quota()->Note(Excess::kSampleTime);
  }
  addresses_.assign(1, stand_in.bits());
  const ChargeScope charge(target.quota(), Work::kSamples);
  const Walk walk =
      has_stack ? walker_.UnwindWhole(target, *sample.state, sample.probe, sample.time, addresses_)
                : Walk();
  SetFrames(sample.kernel_stack,
            std::span(addresses_).subspan(std::min(sample.skipped_frames, addresses_.size() - 1)));
  const NewSample stored{.context = sample.context,
                         .time = sample.time,
                         .frames = frames_,
                         .end = walk.end,
                         .allocation = sample.allocation,
                         .count = sample.count};
  Store(log, target, stored, walk);
  return stored;
}

// All of the kernel's frames or none, since a part of them would be given a wrong caller.
void Recorder::SetFrames(std::span<const uint64_t> kernel_stack,
                         std::span<const VirtualAddress> user_stack) {
  frames_.clear();
  if (kernel_stack.size() + user_stack.size() <= depth() &&
      std::ranges::all_of(kernel_stack, StoredFrame::IsKernelAddress)) {
    for (const uint64_t address : kernel_stack) frames_.emplace_back(address - !frames_.empty());
  }
  frames_.insert(frames_.end(), user_stack.begin(), user_stack.end());
}

void Recorder::Add(SampleLog& log, const NewSample& sample) {
  thread_.Check();
  log.store.Add(sample);
  log.last_stored[sample.context.process] = log.store.latest();
  if (log.store.bytes() != log.divided_at_bytes) DivideBuffer();
}

void Recorder::DivideBuffer() {
  std::vector<size_t> sizes;
  for (const SampleLog& log : logs_) {
    if (log.store.stored() > 0) sizes.push_back(log.store.bytes());
  }
  std::ranges::sort(sizes, std::greater());
  size_t left = buffer_bytes_;
  for (; sizes.size() > 1 && sizes.back() < left / sizes.size(); sizes.pop_back()) {
    left -= sizes.back();
  }
  for (SampleLog& log : logs_) {
    log.store.SetCapacity(left / std::max<size_t>(sizes.size(), 1));
    log.divided_at_bytes = log.store.bytes();
  }
}

void Recorder::Store(SampleLog& log, Target& target, const NewSample& sample, const Walk& walk) {
  Add(log, sample);
  if (target.facts().last_sample == MonoTime()) log.store.Charge(kTargetBytes);
  if (const ManagedFrames* names = target.runtime().managed_frames()) {
    log.store.Charge(names->TakeGrowth());
  }
  target.NoteSample(sample.time, walk.passed_generated_code);
}

uint64_t Recorder::Clear(MonoTime now) {
  uint64_t dropped = 0;
  for (SampleLog& log : logs_) {
    dropped += log.store.stored();
    log.store.Clear(now);
  }
  unknown_tags_ = 0;
  return dropped;
}

MonoTime Recorder::OldestSample(GroupKey group) const {
  MonoTime earliest_held = MonoTime::max();
  MonoTime latest_evicted;
  for (const SampleLog& log : logs_) {
    const MonoTime since = log.store.HistoryOf(group).complete_since;
    if (log.store.Holds(group)) earliest_held = std::min(earliest_held, since);
    latest_evicted = std::max(latest_evicted, since);
  }
  return std::min(earliest_held, latest_evicted);
}

bool Recorder::Holds(const TargetFacts& target) const {
  return std::ranges::any_of(logs_, [&](const SampleLog& log) {
    const auto last = log.last_stored.find(target.key);
    return last != log.last_stored.end() &&
           last->second >= log.store.HistoryOf(target.group->key).complete_since;
  });
}

void Recorder::Forget(ProcessKey process) {
  for (SampleLog& log : logs_) {
    log.last_stored.erase(process);
    log.watched.Forget(process);
  }
}

void Recorder::KeepHistories(const absl::flat_hash_set<GroupKey>& known) {
  for (SampleLog& log : logs_) log.store.KeepHistories(known);
}

size_t Recorder::stored_bytes() const {
  size_t bytes = 0;
  for (const SampleLog& log : logs_) bytes += log.store.bytes();
  return bytes;
}

}  // namespace profd
