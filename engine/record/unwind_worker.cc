#include "engine/record/unwind_worker.h"

#include <algorithm>
#include <cstring>

#include "base/prefetch.h"

namespace profd {
namespace {

constexpr size_t kMaxPrefetched = 16384;
// A slower walk is charged at once, so that the next sample's stride knows of it.
constexpr auto kQuickWalk = std::chrono::microseconds(100);

class WorkerLayout final : public CodeLayout {
 public:
  WorkerLayout(AddressSpace& space, size_t worker) : space_(space), worker_(worker) {}
  std::optional<CodeSpan> SpanAt(VirtualAddress address) override {
    return space_.SpanAt(address, worker_);
  }

 private:
  AddressSpace& space_;
  size_t worker_;
};

}  // namespace

WalkedProgram WalkedProgram::Of(Target& target) {
  const Runtime* runtime = target.runtime().kind();
  return {.pid = target.facts().pid,
          .key = target.facts().key,
          .space = &target.mappings().space(),
          .code = target.code().get(),
          .quota = target.quota().get(),
          .stepper = target.runtime().stepper(),
          .keeps_frame_pointers = target.runtime().keeps_frame_pointers(),
          .runs_generated_code = target.runtime().ran_generated_code(),
          .has_out_of_line_prologue = runtime != nullptr && runtime->has_out_of_line_prologue(),
          .needs_stack_pointers = target.runtime().needs_stack_pointers()};
}

Walk UnwindWorker::Unwind(const WalkedProgram& program, const ThreadState& state, MonoTime time,
                          size_t depth, std::vector<VirtualAddress>& frames,
                          const WalkOptions& options, AddressRange replaced_leaf) {
  const CodeBlocks::Reader memory(code_, program.pid);
  WorkerLayout layout(*program.space, number_);
  const GeneratedCode code{.memory = memory,
                           .program = static_cast<uint64_t>(program.key),
                           .time = time,
                           .published = program.code,
                           .keeps_frame_pointers = program.keeps_frame_pointers,
                           .replaced_leaf = replaced_leaf,
                           .stepper = program.stepper,
                           .read_after = code_expired_};
  Walk walk = unwinder_.Unwind(state, layout, code, depth, frames, options);
  if (!walk.passed_generated_code || frames.size() < 2 || !replaced_leaf.empty()) return walk;
  // A stepper checks its own steps.
  if (StoredFrame(frames[0]).kind() == StoredFrame::Kind::kManaged) return walk;

  const LeafCheck::Subject subject{state, layout, code, frames[1] + 1};
  std::vector<VirtualAddress>* const stack_pointers = options.stack_pointers;
  const std::optional<VirtualAddress> skipped =
      program.has_out_of_line_prologue ? leaf_check_.SkippedReturnAddress(subject) : std::nullopt;
  if (skipped) {
    frames.insert(frames.begin() + 1, *skipped - 1);
    if (stack_pointers != nullptr)
      stack_pointers->insert(stack_pointers->begin(), state.registers[kStackPointer]);
    if (frames.size() > depth) {
      frames.pop_back();
      walk.end = WalkEnd::kDepthLimit;
    }
  } else if (!leaf_check_.IsCallerSound(subject)) {
    frames.resize(1);
    walk.end = WalkEnd::kNoRule;
  }
  if (stack_pointers != nullptr) stack_pointers->resize(frames.size());
  return walk;
}

void UnwindWorker::UnwindAll(std::span<QueuedSample> samples, size_t depth) {
  if (number_ != 0) PrefetchAll(std::as_bytes(samples));
  ExpectLeaves(samples);
  PrefetchStack(samples.front());
  MonoTime now = clock_.Now();
  Duration worked = clock_.TimeWorked(now);
  for (QueuedSample& sample : samples) {
    Quota& quota = *sample.program.quota;
    sample.walk = {};
    sample.cost = {};
    sample.stride = quota.Stride(now);
    if (sample.stride > 1 && random_() % sample.stride != 0) sample.stride = 0;
    if (sample.stride == 0 || !sample.has_user_stack) continue;

    PrefetchRules(sample);
    if (&sample != &samples.back()) PrefetchStack(*(&sample + 1));
    IoDeadline deadline = quota.NewDeadline();
    const IoDeadline::Scope scope(deadline);
    sample.walk = Unwind(sample.program, sample.event.state, sample.event.origin.time, depth,
                         sample.frames, sample.options());
    if (sample.walk.end == WalkEnd::kComplete)
      unneeded_bytes_ = sample.event.state.stack.size() -
                        std::min(sample.walk.stack_bytes, sample.event.state.stack.size());
    const MonoTime started = std::exchange(now, clock_.Now());
    const Duration before = std::exchange(worked, clock_.TimeWorked(now));
    sample.cost = clock_.CostOf({worked - before, now - started}, deadline);
    if (sample.cost > kQuickWalk) quota.Charge(Work::kSamples, std::exchange(sample.cost, {}), now);
  }
}

void UnwindWorker::ExpectLeaves(std::span<const QueuedSample> samples) {
  for (const QueuedSample& sample : samples) {
    if (!sample.has_user_stack || !sample.program.runs_generated_code) continue;
    const VirtualAddress pc = sample.event.state.registers[kProgramCounter];
    const std::optional<CodeSpan> span = sample.program.space->SpanAt(pc, number_);
    if (span && span->is_generated()) code_.Expect(sample.program.pid, pc);
  }
}

Bytes UnwindWorker::LikelyPart(const QueuedSample& sample) const {
  const Bytes stack = sample.event.state.stack;
  return stack.first(
      std::min(stack.size() - std::min(stack.size(), unneeded_bytes_), kMaxPrefetched));
}

// The copy was written on another CPU. Fetching it all at once is faster than frame by frame.
void UnwindWorker::PrefetchStack(const QueuedSample& sample) const {
  PrefetchAll(std::as_bytes(LikelyPart(sample)));
}

// A walk waits for each rule in turn. Any word that points into the leaf's own file may be a return
// address, and their rules can all be fetched at once. One that a call pushed is never aligned.
void UnwindWorker::PrefetchRules(const QueuedSample& sample) const {
  constexpr size_t kCallAlignment = 16;
  const Registers& registers = sample.event.state.registers;
  const std::optional<CodeSpan> span =
      sample.program.space->SpanAt(registers[kProgramCounter], number_);
  if (!span || span->table == nullptr || !span->table->is_large()) return;
  span->table->PrefetchStepAt({registers[kProgramCounter] - span->address_bias},
                              FrameSite::kInterrupted);
  // The outer frames are those of the sample before.
  constexpr size_t kInnerBytes = 2048;
  const Bytes likely = LikelyPart(sample);
  const Bytes stack = likely.first(std::min(likely.size(), kInnerBytes));
  for (size_t at = (sizeof(uint64_t) - registers[kStackPointer]) % kCallAlignment;
       at + sizeof(uint64_t) <= stack.size(); at += kCallAlignment) {
    uint64_t word = 0;
    std::memcpy(&word, &stack[at], sizeof(word));
    // Without a branch, which could not be predicted.
    const uint64_t address =
        word - span->range.start < span->range.size() ? word - 1 - span->address_bias : 0;
    span->table->PrefetchStepAt({address}, FrameSite::kAfterCall);
  }
}

void UnwindWorker::ExpireCode() {
  unwinder_.FinishBatch();
  leaf_check_.FinishBatch();
  code_.Expire();
  code_expired_ = clock_.Now();
}

}  // namespace profd
