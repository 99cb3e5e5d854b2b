#include "profile/store/segment.h"

#include <algorithm>

namespace profd {
namespace {

constexpr size_t kNodeBytes = sizeof(uint64_t) + sizeof(uint32_t);

}  // namespace

uint32_t SegmentWriter::Intern(const SampleContext& context) {
  const auto [known, is_new] = contexts_.try_emplace(context, segment_.contexts.size());
  if (is_new) {
    segment_.contexts.push_back(context);
    context_bytes_ += sizeof(context) + context.thread_name.size() + context.vm_tag.size() +
                      context.vm_entry.size() + context.user_tag.size() + context.task.size() +
                      context.class_name.size();
  }
  return known->second;
}

void SegmentWriter::Append(StoredSample sample) {
  // A sample can reach its ring a moment after a later one from another CPU was read.
  if (!segment_.samples.empty()) sample.time = std::max(sample.time, segment_.samples.back().time);
  segment_.samples.push_back(sample);
}

void SegmentWriter::Add(const NewSample& sample) {
  Recent& recent = recent_[static_cast<uint32_t>(sample.context.tid) % recent_.size()];
  auto& path = recent.path;
  if (path.empty() || segment_.contexts[recent.context] != sample.context)
    recent.context = Intern(sample.context);
  if (path.empty() || path.front().first != sample.context.process) {
    path.assign(1,
                {sample.context.process, stacks_.Push(segment_.stacks, 0, sample.context.process)});
  }
  auto frame = sample.frames.rbegin();
  size_t shared = 1;
  for (; frame != sample.frames.rend() && shared < path.size() && path[shared].first == *frame;
       ++frame)
    ++shared;
  path.resize(shared);
  uint32_t stack = path.back().second;
  for (; frame != sample.frames.rend(); ++frame) {
    stack = stacks_.Push(segment_.stacks, stack, *frame);
    path.emplace_back(*frame, stack);
  }
  Append({sample.time, stack, recent.context, sample.continued, sample.end});
  if (sample.allocation) segment_.allocations.push_back(*sample.allocation);
  if (sample.span) segment_.spans.push_back(*sample.span);
}

void SegmentWriter::Copy(const Segment& from, absl::FunctionRef<bool(SeriesKey)> wanted) {
  std::vector<std::optional<uint32_t>> contexts;
  contexts.reserve(from.contexts.size());
  for (const SampleContext& context : from.contexts) {
    contexts.push_back(wanted(context.series) ? std::optional(Intern(context)) : std::nullopt);
  }
  // The new number of each stack, or 0 until it has one.
  std::vector<uint32_t> stacks(from.stacks.size() + 1);
  std::vector<uint32_t> uncopied;
  for (size_t i = 0; i < from.samples.size(); ++i) {
    StoredSample sample = from.samples[i];
    if (!contexts[sample.context]) continue;
    for (uint32_t at = sample.stack; at != 0 && stacks[at] == 0; at = from.stacks.CallersOf(at)) {
      uncopied.push_back(at);
    }
    for (; !uncopied.empty(); uncopied.pop_back()) {
      const uint32_t at = uncopied.back();
      stacks[at] =
          stacks_.Push(segment_.stacks, stacks[from.stacks.CallersOf(at)], from.stacks.LeafOf(at));
    }
    sample.stack = stacks[sample.stack];
    sample.context = *contexts[sample.context];
    Append(sample);
    if (!from.allocations.empty()) segment_.allocations.push_back(from.allocations[i]);
    if (!from.spans.empty()) segment_.spans.push_back(from.spans[i]);
  }
}

size_t SegmentWriter::bytes() const {
  return segment_.samples.size() * sizeof(StoredSample) + segment_.stacks.size() * kNodeBytes +
         segment_.allocations.size() * sizeof(Allocation) +
         segment_.spans.size() * sizeof(TimeRange) + context_bytes_;
}

size_t SegmentWriter::reserved_bytes() const {
  return segment_.samples.capacity() * sizeof(StoredSample) +
         segment_.stacks.leaves.capacity() * kNodeBytes +
         segment_.allocations.capacity() * sizeof(Allocation) +
         segment_.spans.capacity() * sizeof(TimeRange) + stacks_.bytes() + 2 * context_bytes_;
}

void SegmentWriter::Reset() {
  segment_.samples.clear();
  segment_.allocations.clear();
  segment_.spans.clear();
  segment_.contexts.clear();
  segment_.stacks.leaves.clear();
  segment_.stacks.parents.clear();
  stacks_.Reset();
  contexts_.clear();
  context_bytes_ = 0;
  for (Recent& recent : recent_) recent.path.clear();
}

}  // namespace profd
