#include "engine/sources/heap/heap_report.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "engine/query/advice.h"

namespace profd {
namespace {

using Phase = HeapStatus::Phase;

v1::Allocations Summary(const HeapView& heap) {
  v1::Allocations summary;
  summary.set_interval_bytes(heap.interval);
  const bool has_begun = heap.status.since != MonoTime();
  summary.set_tracked_since_ns(
      ToNanos(has_begun ? heap.status.since : heap.stopped.value_or(Now())));
  summary.set_from_first_allocation(heap.status.from_first_allocation);
  summary.set_stopped_ns(ToNanos(heap.stopped.value_or(MonoTime())));
  summary.set_allocator(ValidUtf8(heap.status.allocator));
  summary.set_dropped(heap.status.counters.dropped);
  summary.set_unfollowed(heap.status.counters.unfollowed);
  summary.set_live_bytes(heap.live_bytes);
  summary.set_resident_growth_bytes(heap.resident_growth_bytes);
  return summary;
}

void Merge(const v1::Allocations& other, v1::Allocations& sum) {
  sum.set_interval_bytes(std::max(sum.interval_bytes(), other.interval_bytes()));
  sum.set_tracked_since_ns(std::min(sum.tracked_since_ns(), other.tracked_since_ns()));
  sum.set_from_first_allocation(sum.from_first_allocation() && other.from_first_allocation());
  sum.set_stopped_ns(std::min(sum.stopped_ns(), other.stopped_ns()));
  if (sum.allocator().find(other.allocator()) == std::string::npos) {
    sum.set_allocator(sum.allocator() + ", " + other.allocator());
  }
  sum.set_dropped(sum.dropped() + other.dropped());
  sum.set_unfollowed(sum.unfollowed() + other.unfollowed());
  sum.set_live_bytes(sum.live_bytes() + other.live_bytes());
  sum.set_resident_growth_bytes(sum.resident_growth_bytes() + other.resident_growth_bytes());
}

std::string WhyNotYet(const TargetFacts& facts, const HeapStatus& heap) {
  if (heap.delay.empty()) return "";
  return absl::StrCat("The ", Describe(facts),
                      heap.is_delayed() ? " is not hooked yet" : " was not hooked", ", because ",
                      heap.delay,
                      heap.is_delayed() ? ". Tracking begins as soon as that changes." : ".");
}

std::string WhyShortStacks(const TargetFacts& facts, const HeapStatus& heap) {
  if (heap.stack_refusal.empty() || heap.counters.short_stacks == 0) return "";
  return absl::StrCat("The stacks of the ", Describe(facts),
                      " have only their innermost frames, because perf events cannot copy them: ",
                      heap.stack_refusal, ".");
}

// Why tracking its heap shows less than it may be allocating, or "".
std::string AdviceOnHeap(const TargetView& target, const HeapStatus& heap) {
  const std::string who = "The " + Describe(target.facts);
  for (const std::shared_ptr<Module>& module : target.space.SampledModules()) {
    for (const auto& extension : module->extensions()) {
      const std::string_view own = dynamic_cast<const RuntimeImage&>(*extension).heap_advice();
      if (!own.empty()) return who + std::string(own);
    }
  }
  if (heap.allocator_called || heap.phase == HeapStatus::Phase::kFailed || !heap.delay.empty())
    return "";
  if (target.facts.last_sample > heap.since) {
    return who +
           " has run meanwhile. If it has allocated, that was with mmap or in a runtime's own "
           "heap, which --kind=native-alloc does not see.";
  }
  return target.facts.state == TargetFacts::State::kRunning
             ? who + " was not seen to run meanwhile. Put it under load, and profile it again."
             : "";
}

// Empty if the heap has samples, and so needs no excuse.
std::string WhyNoSamples(const TargetFacts& facts, const HeapView& heap) {
  if (!heap.status.delay.empty()) return "";
  if (!heap.status.allocator_called) {
    return "The " + Describe(facts) + " has not called malloc since tracking began.";
  }
  if (heap.status.counters.samples > 0) return "";
  return absl::StrCat("The ", Describe(facts),
                      " has allocated too little for a sample, at one per ",
                      FormatSize(heap.interval),
                      ". Wait, or track it afresh with a smaller --alloc-interval: give that to "
                      "profd, or run `profctl set --native-alloc=off` and then `profctl set "
                      "--alloc-interval=4K --native-alloc=on`.");
}

}  // namespace

v1::Heap ToProto(const HeapView& heap) {
  static_assert(static_cast<int>(Phase::kTracking) == v1::Heap::TRACKING);
  static_assert(static_cast<int>(Phase::kStopped) == v1::Heap::STOPPED);
  static_assert(static_cast<int>(Phase::kFailed) == v1::Heap::REFUSED);
  v1::Heap out;
  out.set_state(static_cast<v1::Heap::State>(heap.status.phase));
  out.set_refusal(ValidUtf8(ToStd(heap.status.error.message())));
  if (heap.status.is_delayed()) out.set_delay(heap.status.delay);
  out.set_samples(heap.status.counters.samples);
  *out.mutable_allocations() = Summary(heap);
  return out;
}

absl::Status ReportHeaps(const HeapViews& heaps, Capture& capture) {
  v1::Header& header = capture.header;
  std::vector<std::string>& notes = capture.source_notes;
  std::optional<v1::Allocations> sum;
  absl::Status refusal;
  std::vector<pid_t> untracked;
  bool any_begun = false;
  const auto is_in_window = [&](const HeapView& heap) {
    return heap.tracked().Overlaps(capture.window);
  };
  const bool any_in_window =
      std::ranges::any_of(heaps, [&](const auto& it) { return is_in_window(it.second); });
  for (const TargetView& target : capture.targets) {
    const auto found = heaps.find(target.facts.key);
    if (found == heaps.end()) {
      if (target.facts.state == TargetFacts::State::kRunning) untracked.push_back(target.facts.pid);
      continue;
    }
    const HeapView& heap = found->second;
    if (heap.status.phase == Phase::kFailed) {
      refusal = heap.status.error;
      notes.push_back(absl::StrCat(refusal.message(), "."));
      continue;
    }
    for (const std::string& why :
         {WhyNotYet(target.facts, heap.status), WhyShortStacks(target.facts, heap.status)}) {
      if (!why.empty()) notes.push_back(why);
    }
    any_begun |= heap.status.since != MonoTime();
    if (any_in_window && !is_in_window(heap)) continue;
    sum ? Merge(Summary(heap), *sum) : static_cast<void>(sum = Summary(heap));
    if (std::string why = WhyNoSamples(target.facts, heap); !why.empty()) notes.push_back(why);
    if (heap.stopped && !heap.was_restarted && target.facts.state == TargetFacts::State::kRunning) {
      notes.emplace_back("Tracking is off. `profctl set --native-alloc=on` starts it afresh.");
    }
  }
  if (!sum && !refusal.ok()) return absl::FailedPreconditionError(refusal.message());
  if (!sum) {
    return absl::FailedPreconditionError(
        untracked.empty()
            ? "no heap was tracked in this window, and only a running process's can be. Attach to "
              "one "
              "with `profctl attach PID`, or start it with `profd --native-alloc -- COMMAND`"
            : absl::StrCat(
                  "no heap is being tracked. Start with `profctl fetch --kind=native-alloc --pid ",
                  untracked.front(), "`"));
  }
  if (!untracked.empty()) {
    notes.push_back(absl::StrCat(
        "Not tracked: ", CountOf(untracked.size(), "other process", "other processes"),
        ". Add one with `profctl fetch --kind=native-alloc --pid ", untracked.front(), "`."));
  }
  if (!any_in_window && any_begun) {
    notes.insert(
        notes.begin(),
        header.allocations().view() == v1::Allocations::LIVE
            ? "Live blocks are known only from the latest tracking, which lies outside this "
              "window. Leave the window out to see them."
            : "No heap was tracked in this window. Leave the window out to see the latest "
              "tracking.");
  }
  sum->set_view(header.allocations().view());
  *header.mutable_allocations() = *std::move(sum);
  for (const TargetView& target : capture.targets) {
    const auto heap = heaps.find(target.facts.key);
    if (heap != heaps.end()) notes.push_back(AdviceOnHeap(target, heap->second.status));
  }
  return {};
}

}  // namespace profd
