#include "daemon/targets/walk_lane.h"

#include <algorithm>

#include "daemon/targets/turn.h"

namespace profd {
namespace {

constexpr size_t kMostPrefetched = 8192;
constexpr size_t kCacheLineBytes = 64;
// A slower walk is charged at once, so that the next sample's stride knows of it.
constexpr auto kQuickWalk = std::chrono::microseconds(100);

class LayoutInLane final : public CodeLayout {
 public:
  LayoutInLane(AddressSpace& space, size_t lane) : space_(space), lane_(lane) {}
  std::optional<CodeSpan> SpanAt(VirtualAddress address) override {
    return space_.SpanAt(address, lane_);
  }

 private:
  AddressSpace& space_;
  size_t lane_;
};

}  // namespace

WalkedProgram WalkedProgram::Of(Target& target) {
  return {.pid = target.facts().pid,
          .key = target.facts().key,
          .space = &target.space(),
          .code = target.code().get(),
          .share = target.share().get(),
          .keeps_frame_pointers = target.runtime().keeps_frame_pointers(),
          .runs_generated_code = target.runtime().view().evidence.ran_generated_code};
}

Walk WalkLane::Unwind(const WalkedProgram& program, const ThreadState& state, MonoTime time,
                      size_t depth, std::vector<VirtualAddress>& frames, const WalkOptions& options,
                      AddressRange replaced_leaf) {
  const CodeBlocks::Reader memory(code_, program.pid);
  LayoutInLane layout(*program.space, number_);
  return unwinder_.Unwind(state, layout,
                          {.memory = memory,
                           .program = program.key,
                           .time = time,
                           .published = program.code,
                           .keeps_frame_pointers = program.keeps_frame_pointers,
                           .replaced_leaf = replaced_leaf},
                          depth, frames, options);
}

void WalkLane::UnwindAll(std::span<QueuedSample> samples, size_t depth) {
  ExpectLeaves(samples);
  Prefetch(samples.front());
  MonoTime now = Now();
  Duration worked = TimeWorked(now);
  for (QueuedSample& sample : samples) {
    Share& share = *sample.program.share;
    sample.walk = {};
    sample.cost = {};
    sample.stride = share.Stride(now);
    if (sample.stride > 1 && random_() % sample.stride != 0) sample.stride = 0;
    if (sample.stride == 0 || !sample.has_user_stack) continue;

    if (&sample != &samples.back()) Prefetch(*(&sample + 1));
    Patience patience = share.NewPatience();
    const Patience::Scope scope(patience);
    sample.walk =
        Unwind(sample.program, sample.event.state, sample.event.origin.time, depth, sample.frames);
    usual_stack_bytes_ =
        (3 * usual_stack_bytes_ + std::min(sample.walk.stack_bytes, kMostPrefetched)) / 4;
    const MonoTime started = std::exchange(now, Now());
    const Duration before = std::exchange(worked, TimeWorked(now));
    sample.cost =
        std::max(CostOfWork(worked - before, now - started - patience.waited()), patience.waited());
    if (sample.cost > kQuickWalk) share.Charge(Work::kSamples, std::exchange(sample.cost, {}), now);
  }
}

void WalkLane::ExpectLeaves(std::span<const QueuedSample> samples) {
  for (const QueuedSample& sample : samples) {
    if (!sample.has_user_stack || !sample.program.runs_generated_code) continue;
    const VirtualAddress pc = sample.event.state.registers[kProgramCounter];
    const std::optional<CodeSpan> span = sample.program.space->SpanAt(pc, number_);
    if (span && span->table == nullptr && !span->opaque) code_.Expect(sample.program.pid, pc);
  }
}

// The copy was written on another CPU. Fetching it all at once is faster than frame by frame.
void WalkLane::Prefetch(const QueuedSample& sample) const {
  const Bytes stack = sample.event.state.stack;
  const size_t size = std::min(stack.size(), usual_stack_bytes_ + usual_stack_bytes_ / 4);
  for (size_t at = 0; at < size; at += kCacheLineBytes) __builtin_prefetch(&stack[at]);
}

void WalkLane::ExpireCode() {
  unwinder_.FinishBatch();
  code_.Expire();
}

}  // namespace profd
