#include "runtimes/python/interleaver.h"

#include <algorithm>

namespace profd::python {

bool Interleaver::IsActivation(std::span<const VirtualAddress> frames, size_t at) const {
  return loop_.Contains(frames[at]) ||
         (!has_anchors_ && at + 1 < frames.size() && interpreter_.Contains(frames[at]) &&
          call_sites_.contains(frames[at + 1]));
}

bool Interleaver::Holds(const WalkedStack& stack, size_t at, VirtualAddress anchor) const {
  if (!has_anchors_) return IsActivation(stack.frames, at);
  if (!interpreter_.Contains(stack.frames[at])) return false;
  // The walk stopped short of the anchor. Leaving out C frames is better than a wrong caller.
  if (anchor == 0) return true;
  const std::span<const VirtualAddress> starts = stack.stack_pointers;
  if (at >= starts.size() || anchor < starts[at]) return false;
  return at + 1 < starts.size() ? anchor < starts[at + 1] : IsActivation(stack.frames, at);
}

void Interleaver::LearnCallSites(std::span<const VirtualAddress> frames) {
  constexpr size_t kMaxSites = 256;
  for (size_t at = 0; at + 1 < frames.size() && call_sites_.size() < kMaxSites; ++at) {
    if (loop_.Contains(frames[at])) call_sites_.insert(frames[at + 1]);
  }
}

// The loop runs for a few instructions before it publishes its frame, and after it withdraws it.
bool Interleaver::LeafHasNoFrameYet(const Chain& chain, const WalkedStack& stack) const {
  if (has_anchors_ || stack.end != WalkEnd::kComplete || chain.end != kPythonAtRoot) return false;
  size_t activations = 0;
  for (size_t at = 0; at < stack.frames.size(); ++at) activations += IsActivation(stack.frames, at);
  return activations == chain.activations.size() + 1;
}

// A trampoline of `-X perf` would name its Python function a second time.
void Interleaver::AddNative(std::span<const VirtualAddress> frames, size_t end,
                            IsGenerated is_generated) {
  for (; next_ < end; ++next_) {
    const VirtualAddress frame = frames[next_];
    const bool calls_loop =
        next_ > 0 &&
        (loop_.Contains(frames[next_ - 1]) ||
         (!merged_.empty() && StoredFrame(merged_.back()).kind() == StoredFrame::Kind::kManaged));
    if (interpreter_.Contains(frame)) {
      merged_.push_back(StoredFrame::Plumbing(frame).bits());
    } else if (!calls_loop || !is_generated(frame)) {
      merged_.push_back(frame);
    }
  }
}

bool Interleaver::Merge(const Chain& chain, const WalkedStack& stack, IsGenerated is_generated) {
  const std::span<const VirtualAddress> native = stack.frames;
  if (!has_anchors_) LearnCallSites(native);
  merged_.clear();
  next_ = 0;
  // Only the leaf can be an activation that has no sound frames.
  size_t at = LeafHasNoFrameYet(chain, stack) ? 1 : 0;
  const bool excuses_leaf = !chain.activations.empty() || chain.end == kPythonAtRoot;
  const auto is_unexplained = [&] { return (at > 0 || !excuses_leaf) && IsActivation(native, at); };
  size_t first = 0;
  size_t placed = 0;
  bool agrees = true;
  for (const Chain::Activation& activation : chain.activations) {
    const size_t start = at;
    while (at < native.size() && !Holds(stack, at, activation.anchor) && !is_unexplained()) ++at;
    // It is clearing away its last frame, or is the base frame of 3.15, which is on no stack.
    if (activation.end == first && activation.is_sound) {
      at = at < native.size() && Holds(stack, at, activation.anchor) ? at + 1 : start;
      continue;
    }
    // Beyond a C stack that was cut short, the Python frames still follow one another.
    agrees =
        at < native.size() ? Holds(stack, at, activation.anchor) : stack.end != WalkEnd::kComplete;
    agrees &= activation.is_sound || at == 0;
    if (!agrees) break;
    at = std::min(at + 1, native.size());
    AddNative(native, at, is_generated);
    for (; first < activation.end; ++first) {
      if (activation.is_sound) merged_.push_back(chain.frames[first].bits());
      placed += activation.is_sound;
    }
  }
  while (agrees && at < native.size() && !is_unexplained()) ++at;
  if (placed == 0) {
    if (at == native.size()) return true;
    stack.frames.resize(at + 1);
    stack.end = WalkEnd::kBadFrame;
    return false;
  }
  if (agrees && chain.end == kPythonAtLimit) {
    stack.end = WalkEnd::kDepthLimit;
  } else if (agrees && chain.end == kPythonAtRoot && at == native.size()) {
    AddNative(native, at, is_generated);
  } else {
    stack.end = WalkEnd::kBadFrame;
  }
  stack.frames.swap(merged_);
  return true;
}

void Interleaver::FoldAroundTrampolines(const WalkedStack& stack, IsGenerated is_generated) const {
  const auto is_trampoline = [&](VirtualAddress callee, VirtualAddress caller) {
    return loop_.Contains(callee) && !interpreter_.Contains(caller) && is_generated(caller);
  };
  if (std::ranges::adjacent_find(stack.frames, is_trampoline) == stack.frames.end()) return;
  for (VirtualAddress& frame : stack.frames) {
    if (interpreter_.Contains(frame)) frame = StoredFrame::Plumbing(frame).bits();
  }
}

}  // namespace profd::python
