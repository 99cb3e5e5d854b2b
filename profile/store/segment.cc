#include "profile/store/segment.h"

#include <algorithm>

namespace profd {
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
  ReserveMore(segment_.samples, 1);
  segment_.samples.push_back(sample);
}

void SegmentWriter::Add(const NewSample& sample) {
  uint32_t& context = recent_contexts_[static_cast<uint32_t>(sample.context.tid) % kRecentThreads];
  if (context >= segment_.contexts.size() || segment_.contexts[context] != sample.context) {
    context = Intern(sample.context);
  }
  const uint32_t stack =
      stacks_.Intern(segment_.stacks, static_cast<uint64_t>(sample.context.process), sample.frames);
  Append({sample.time, stack, context, sample.continued, sample.end});
  if (sample.allocation) segment_.allocations.push_back(*sample.allocation);
  if (sample.span) segment_.spans.push_back(*sample.span);
  if (sample.count) segment_.counts.push_back(*sample.count);
}

void SegmentWriter::Copy(const Segment& from, absl::FunctionRef<bool(GroupKey)> wanted) {
  std::vector<std::optional<uint32_t>> contexts;
  contexts.reserve(from.contexts.size());
  for (const SampleContext& context : from.contexts) {
    contexts.push_back(wanted(context.group) ? std::optional(Intern(context)) : std::nullopt);
  }
  // The new number of each stack, or 0 until it has one.
  std::vector<uint32_t> stacks(from.stacks.size() + 1);
  std::vector<StoredFrame> nodes;
  for (size_t i = 0; i < from.samples.size(); ++i) {
    StoredSample sample = from.samples[i];
    if (!contexts[sample.context]) continue;
    if (stacks[sample.stack] == 0) {
      nodes.clear();
      for (uint32_t at = sample.stack; at != 0; at = from.stacks.CallersOf(at)) {
        nodes.push_back(from.stacks.LeafOf(at));
      }
      stacks[sample.stack] = stacks_.Intern(segment_.stacks, nodes.back().bits(),
                                            std::span(nodes).first(nodes.size() - 1));
    }
    sample.stack = stacks[sample.stack];
    sample.context = *contexts[sample.context];
    Append(sample);
    if (!from.allocations.empty()) segment_.allocations.push_back(from.allocations[i]);
    if (!from.spans.empty()) segment_.spans.push_back(from.spans[i]);
    if (!from.counts.empty()) segment_.counts.push_back(from.counts[i]);
  }
}

size_t SegmentWriter::bytes() const {
  return segment_.samples.size() * sizeof(StoredSample) + segment_.stacks.bytes() +
         segment_.allocations.size() * sizeof(Allocation) +
         segment_.spans.size() * sizeof(TimeRange) + segment_.counts.size() * sizeof(uint64_t) +
         context_bytes_;
}

size_t SegmentWriter::reserved_bytes() const {
  return segment_.samples.capacity() * sizeof(StoredSample) + segment_.stacks.reserved_bytes() +
         segment_.allocations.capacity() * sizeof(Allocation) +
         segment_.spans.capacity() * sizeof(TimeRange) +
         segment_.counts.capacity() * sizeof(uint64_t) + stacks_.bytes() + 2 * context_bytes_;
}

void SegmentWriter::Reset() {
  segment_.samples.clear();
  segment_.allocations.clear();
  segment_.spans.clear();
  segment_.counts.clear();
  segment_.contexts.clear();
  stacks_.Reset(segment_.stacks);
  contexts_.clear();
  context_bytes_ = 0;
}

}  // namespace profd
