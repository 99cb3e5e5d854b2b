#include "profile/store/assemble.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "profile/stack_table.h"

namespace profd {
namespace {

static_assert(static_cast<int>(WalkEnd::kComplete) == v1::WALK_END_COMPLETE);
static_assert(static_cast<int>(WalkEnd::kCopyLimit) == v1::WALK_END_COPY_LIMIT);
static_assert(static_cast<int>(WalkEnd::kDepthLimit) == v1::WALK_END_DEPTH_LIMIT);
static_assert(static_cast<int>(WalkEnd::kNoRule) == v1::WALK_END_NO_RULE);
static_assert(static_cast<int>(WalkEnd::kBadFrame) == v1::WALK_END_BAD_FRAME);
static_assert(static_cast<int>(WalkEnd::kNoUserStack) == v1::WALK_END_NO_USER_STACK);

static_assert(static_cast<int>(RunState::kBlocked) == v1::Context::BLOCKED);
static_assert(static_cast<int>(RunState::kPreempted) == v1::Context::PREEMPTED);

constexpr size_t kMaxReserved = size_t{1} << 28;

// The ends are rounded, and not the length, so that spans which adjoin still add up.
Duration TimeInside(TimeRange span, TimeRange window) {
  using std::chrono::floor;
  using std::chrono::microseconds;
  span.Intersect(window);
  return floor<microseconds>(span.until) - floor<microseconds>(span.from);
}

// They are stored in the order in which their stacks were seen.
void SortSpansByStart(v1::Samples& samples) {
  std::vector<int> rows(samples.time_ns_size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](int row) { return samples.time_ns(row); });
  const auto reorder = [&](auto* column) {
    const auto before = *column;
    for (int row = 0; row < before.size(); ++row) column->Set(row, before[rows[row]]);
  };
  reorder(samples.mutable_time_ns());
  reorder(samples.mutable_duration_ns());
  reorder(samples.mutable_stack());
  reorder(samples.mutable_context());
  reorder(samples.mutable_walk_end());
  reorder(samples.mutable_continued());
}

// Samples come in time order, so whatever is remembered here holds until its `valid_until`.
class Assembler {
 public:
  Assembler(FrameResolver& resolver, ProfileBuilder& builder)
      : resolver_(resolver), builder_(builder) {}

  // Pages that are never written cost nothing, so reserving what may come beats growing.
  void Reserve(const Snapshot& snapshot) {
    size_t nodes = 0;
    for (const auto& segment : snapshot) nodes += segment->stacks.size();
    stacks_.Reserve(std::min(nodes, kMaxReserved));
  }

  void AddSegment(const Segment& segment, TimeRange window) {
    resolved_stacks_.assign(segment.stacks.size() + 1, {});
    contexts_.clear();
    v1::Samples& out = *builder_.profile().mutable_samples();
    for (const StoredSample& sample : segment.samples) {
      const size_t row = &sample - segment.samples.data();
      const bool has_span = !segment.spans.empty();
      const Duration duration = has_span ? TimeInside(segment.spans[row], window) : Duration();
      if (has_span ? duration <= Duration() : !window.Contains(sample.time)) continue;
      const SampleContext& context = segment.contexts[sample.context];
      if (kind_ == v1::KIND_OFF_CPU && context.state == RunState::kRunning) continue;
      const std::optional<uint32_t> process = resolver_.ResolveProcess(context.process);
      if (!process) continue;

      const uint32_t stack =
          ResolveStack(segment.stacks, sample.stack, context.process, sample.time);
      Inference inferred = resolver_.Infer(context, stack);
      if (inferred.vm_tag.empty())
        inferred.vm_tag = leaf_tags_[builder_.profile().stacks().location(stack - 1)];
      const auto [known, is_new] =
          contexts_.try_emplace({+sample.context, inferred.vm_tag.data(), inferred.vm_entry.data(),
                                 inferred.task.data()});
      if (is_new) known->second = AddContext(context, *process, inferred);
      out.add_time_ns(
          ToNanos(has_span ? std::max(segment.spans[row].from, window.from) : sample.time));
      out.add_stack(stack);
      out.add_context(known->second);
      out.add_walk_end(static_cast<v1::WalkEnd>(sample.end));
      if (sample.continued) {
        out.mutable_continued()->Resize(out.stack_size() - 1, false);
        out.add_continued(true);
      }
      if (has_span) out.add_duration_ns(duration.count());
      if (!segment.counts.empty()) out.add_count(segment.counts[row]);
      if (segment.allocations.empty()) continue;
      const Allocation& allocation = segment.allocations[row];
      out.add_bytes(allocation.bytes);
      out.add_objects(allocation.objects);
      if (kind_ == v1::KIND_NATIVE_ALLOC) out.add_address(allocation.address);
    }
  }

  void Finish() {
    v1::Samples& samples = *builder_.profile().mutable_samples();
    if (!samples.continued().empty())
      samples.mutable_continued()->Resize(samples.stack_size(), false);
    if (!samples.duration_ns().empty()) SortSpansByStart(samples);
  }

 private:
  // A location or a stack. There is one for each node and each distinct address, so it is small.
  struct Resolved {
    uint32_t index = 0;
    // Index in `expiries_`.
    uint32_t expiry = kUnresolved;
  };
  using Frames = absl::flat_hash_map<StoredFrame, Resolved>;

  static constexpr uint32_t kUnresolved = 0;
  static constexpr uint32_t kNever = 1;

  Resolved FrameAt(Frames& frames, ProcessKey process, StoredFrame stored, MonoTime time) {
    Resolved& known = frames[stored];
    if (expiries_[known.expiry] > time) return known;
    const ResolvedFrame frame = resolver_.ResolveFrame(process, stored, time);
    if (frame.valid_until != expiries_.back()) expiries_.push_back(frame.valid_until);
    leaf_tags_.resize(std::max<size_t>(leaf_tags_.size(), frame.location + 1));
    leaf_tags_[frame.location] = frame.vm_tag;
    return known = {frame.location, static_cast<uint32_t>(expiries_.size() - 1)};
  }

  uint32_t ResolveStack(const StackTree& tree, uint32_t node, ProcessKey process, MonoTime time) {
    unresolved_.clear();
    Frames& frames = frames_[process];
    Resolved resolved{0, kNever};
    for (uint32_t callers = 0; (callers = tree.CallersOf(node)) != 0; node = callers) {
      if (expiries_[resolved_stacks_[node].expiry] > time) {
        resolved = resolved_stacks_[node];
        break;
      }
      unresolved_.push_back(node);
      frames.prefetch(tree.LeafOf(node));
    }
    for (auto inner = unresolved_.rbegin(); inner != unresolved_.rend(); ++inner) {
      const Resolved frame = FrameAt(frames, process, tree.LeafOf(*inner), time);
      resolved.index = stacks_.Push(resolved.index, frame.index);
      if (expiries_[frame.expiry] < expiries_[resolved.expiry]) resolved.expiry = frame.expiry;
      resolved_stacks_[*inner] = resolved;
    }
    return resolved.index;
  }

  uint32_t AddContext(const SampleContext& stored, uint32_t process, const Inference& inferred) {
    const auto text_or = [](const std::string& text, std::string_view fallback) {
      return ValidUtf8(text.empty() ? fallback : text);
    };
    v1::Thread thread;
    thread.set_process(process);
    thread.set_tid(stored.tid);
    thread.set_name(ValidUtf8(stored.thread_name));
    v1::Context context;
    context.set_thread(builder_.InternThread(std::move(thread)));
    context.set_vm_tag(text_or(stored.vm_tag, inferred.vm_tag));
    context.set_vm_entry(text_or(stored.vm_entry, inferred.vm_entry));
    context.set_user_tag(text_or(stored.user_tag, "Default"));
    context.set_task(text_or(stored.task, inferred.task.empty() ? "other" : inferred.task));
    context.set_class_name(ValidUtf8(stored.class_name));
    context.set_state(static_cast<v1::Context::State>(stored.state));
    context.set_period_ns(stored.period.count());
    return builder_.InternContext(std::move(context));
  }

  FrameResolver& resolver_;
  ProfileBuilder& builder_;
  const v1::Kind kind_ = builder_.profile().header().kind();
  absl::flat_hash_map<ProcessKey, Frames> frames_;
  std::vector<MonoTime> expiries_ = {MonoTime::min(), MonoTime::max()};
  // By location.
  std::vector<std::string_view> leaf_tags_;
  StackTable stacks_{*builder_.profile().mutable_stacks()};

  // For the current segment: by its stack numbers, and by its context numbers and what was
  // inferred.
  std::vector<Resolved> resolved_stacks_;
  absl::flat_hash_map<std::tuple<uint32_t, const void*, const void*, const void*>, uint32_t>
      contexts_;
  std::vector<uint32_t> unresolved_;
};

}  // namespace

void Assemble(const Snapshot& snapshot, TimeRange window, FrameResolver& resolver,
              ProfileBuilder& builder) {
  Assembler assembler(resolver, builder);
  assembler.Reserve(snapshot);
  for (const auto& segment : snapshot) assembler.AddSegment(*segment, window);
  assembler.Finish();
}

}  // namespace profd
