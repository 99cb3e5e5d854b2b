#include "profile/view/paths.h"

#include <algorithm>
#include <utility>

namespace profd {
namespace {

using Group = ShownStacks::Group;

class Tracer {
 public:
  Tracer(const ShownStacks& stacks, v1::Shape::TrieKind kind)
      : stacks_(stacks),
        inclusive_(IsInclusive(kind)),
        by_function_(IsByFunction(kind)),
        traced_(stacks.size() << (stacks.transitions() ? 1 : 0)) {}

  Paths Trace() && {
    const std::span<const Group> groups = stacks_.groups();
    // Inlined functions and tags add steps. Room that stays unused costs nothing.
    paths_.steps.reserve(2 * (stacks_.size() + groups.size()));
    paths_.ends.resize(groups.size());
    paths_.leaves.resize(groups.size());
    AddTag(0, Tags::kRoot);
    std::vector<std::pair<uint64_t, uint32_t>> by_start;
    by_start.reserve(groups.size());
    for (const Group& group : groups) by_start.emplace_back(StartKey(group), by_start.size());
    std::ranges::sort(by_start);
    for (size_t i = 0; i < by_start.size(); ++i) {
      const auto [key, number] = by_start[i];
      if (i == 0 || key != by_start[i - 1].first) AddStart(groups[number]);
      AddPath(number);
    }
    return std::move(paths_);
  }

 private:
  struct Frame {
    uint32_t stack = 0;
    // True if a transition stands on the caller's side of it.
    bool marked = false;
  };

  // Groups can share steps only if the same comes before their outermost frames.
  uint64_t StartKey(const Group& group) const {
    return uint64_t{inclusive_ ? group.lead : 0} << 1 | (group.truncated ? 1 : 0);
  }

  void AddStart(const Group& group) {
    first_shared_ = paths_.steps.size();
    start_ = 0;
    if (inclusive_) {
      for (const uint32_t tag : stacks_.LeadingTags(group)) start_ = AddTag(start_, tag);
    }
    if (group.truncated) start_ = AddTag(start_, Tags::kTruncated);
  }

  void AddPath(uint32_t number) {
    const Group& group = stacks_.groups()[number];
    uint32_t step = 0;
    if (group.exit_frame) {
      step = AddTag(AddStack(group.stack, 0), *group.exit_frame);
    } else if (inclusive_) {
      step = AddStack(group.stack, 0);
    } else {
      step = AddFrame(AddStack(stacks_.CallerOf(group.stack), group.stack),
                      {group.stack, ChangesKind(group.stack, 0)});
    }
    const bool at_marker = !group.exit_frame && EnclosesInlines(stacks_.SiteOf(group.stack));
    paths_.leaves[number] = at_marker ? paths_.steps[step].parent : step;
    const std::span<const uint32_t> tags = stacks_.LeadingTags(group);
    for (size_t i = tags.size(); i-- > 0 && !inclusive_;) step = AddTag(step, tags[i]);
    paths_.ends[number] = step;
  }

  // `callee` is the frame that will follow it, or 0.
  uint32_t AddStack(uint32_t stack, uint32_t callee) {
    uint32_t step = start_;
    for (; stack != 0; callee = std::exchange(stack, stacks_.CallerOf(stack))) {
      const Frame frame{stack, ChangesKind(stack, inclusive_ ? stacks_.CallerOf(stack) : callee)};
      if (LastStepOf(frame) >= first_shared_) {
        step = LastStepOf(frame);
        break;
      }
      untraced_.push_back(frame);
    }
    for (; !untraced_.empty(); untraced_.pop_back()) {
      LastStepOf(untraced_.back()) = step = AddFrame(step, untraced_.back());
    }
    return step;
  }

  // `previous` is the frame before it in the trie's direction, or 0.
  bool ChangesKind(uint32_t stack, uint32_t previous) const {
    return stacks_.transitions() &&
           stacks_.SiteOf(stack).kind !=
               (previous == 0 ? Tags::kNoCode : stacks_.SiteOf(previous).kind);
  }

  bool EnclosesInlines(const ShownStacks::Site& site) const {
    return by_function_ && stacks_.transitions() && site.end_frame - site.first_frame > 1;
  }

  uint32_t& LastStepOf(Frame frame) {
    return traced_[frame.stack + (frame.marked ? stacks_.size() : 0)];
  }

  uint32_t AddFrame(uint32_t step, Frame frame) {
    const ShownStacks::Site& site = stacks_.SiteOf(frame.stack);
    if (frame.marked) step = AddTag(step, site.kind);
    if (!by_function_) return Add(step, site.code, site.code);
    const std::span<const uint32_t> functions = stacks_.frame_functions();
    uint32_t inner = site.end_frame - 1;
    step = Add(step, functions[inner], site.code);
    const bool encloses = EnclosesInlines(site);
    if (encloses) step = AddTag(step, Tags::kInlineStart);
    while (inner != site.first_frame) step = Add(step, functions[--inner], site.code);
    return encloses ? AddTag(step, Tags::kInlineEnd) : step;
  }

  uint32_t AddTag(uint32_t parent, uint32_t tag) {
    const uint32_t code = stacks_.CodeOfTag(tag);
    return Add(parent, by_function_ ? stacks_.FunctionOfTag(tag) : code, code);
  }

  uint32_t Add(uint32_t parent, uint32_t index, uint32_t code) {
    paths_.steps.push_back({index, code, parent});
    return paths_.steps.size() - 1;
  }

  const ShownStacks& stacks_;
  bool inclusive_;
  bool by_function_;
  Paths paths_;
  // The step that the current groups' frames follow, and the first step that they may share.
  uint32_t start_ = 0;
  uint32_t first_shared_ = 0;
  std::vector<uint32_t> traced_;
  std::vector<Frame> untraced_;
};

}  // namespace

Paths TracePaths(const ShownStacks& stacks, v1::Shape::TrieKind kind) {
  return Tracer(stacks, kind).Trace();
}

}  // namespace profd
