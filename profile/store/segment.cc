#include "profile/store/segment.h"

#include <algorithm>

namespace profd {
namespace {

constexpr size_t kNodeBytes = sizeof(uint64_t) + sizeof(uint32_t);

}  // namespace

void SegmentWriter::Add(const NewSample& sample) {
  const SampleContext& context = sample.context;
  const auto [known, is_new] = contexts_.try_emplace(context, segment_.contexts.size());
  if (is_new) {
    segment_.contexts.push_back(context);
    context_bytes_ += sizeof(context) + context.thread_name.size() + context.vm_tag.size() +
                      context.vm_entry.size() + context.user_tag.size() + context.task.size() +
                      context.class_name.size();
  }
  uint32_t stack = stacks_.Push(segment_.stacks, 0, context.process);
  for (auto frame = sample.frames.rbegin(); frame != sample.frames.rend(); ++frame) {
    stack = stacks_.Push(segment_.stacks, stack, *frame);
  }
  // A sample can reach its ring a moment after a later one from another CPU was read.
  const MonoTime previous = segment_.samples.empty() ? MonoTime() : segment_.samples.back().time;
  segment_.samples.push_back(
      {std::max(sample.time, previous), stack, known->second, sample.continued, sample.end});
  if (sample.allocation) segment_.allocations.push_back(*sample.allocation);
  if (sample.span) segment_.spans.push_back(*sample.span);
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
}

}  // namespace profd
