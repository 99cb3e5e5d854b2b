#include "export/frames/frame_tree.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <tuple>

#include "export/frames/allocator_frames.h"
#include "profile/stack_table.h"
#include "profile/view/shown_stacks.h"

namespace profd {
namespace {

// Gives equal frames one number.
using FrameNumbers =
    absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, bool>, uint32_t>;

// Adds one profile to the tree.
class SideReader {
 public:
  SideReader(const v1::Profile& profile, const Labelling::OfProfile& labels, FrameTree& tree,
             StackTable& nodes, FrameNumbers& frame_numbers)
      : profile_(profile),
        labels_(labels),
        tree_(tree),
        nodes_(nodes),
        frame_numbers_(frame_numbers),
        stacks_(profile),
        first_file_(tree.files.size()),
        first_context_(tree.contexts.size()),
        is_allocator_(tree.labels.size()),
        frames_of_location_(profile.locations_size()) {
    tree.files.insert(tree.files.end(), profile.files().begin(), profile.files().end());
    const std::vector<bool> allocators = FindAllocators(profile);
    for (size_t i = 0; i < allocators.size(); ++i) {
      if (allocators[i]) is_allocator_[labels.functions[i]] = true;
    }
    for (std::vector<uint32_t>& known : node_of_stack_) known.resize(stacks_.size());
  }

  void AddContexts(size_t side, bool with_ids) {
    const Tags tags(profile_);
    const auto named = [&](const std::string& name, const char* id_name, int32_t id) {
      return with_ids ? name + " (" + id_name + " " + std::to_string(id) + ")" : name;
    };
    for (int i = 0; i < profile_.contexts_size(); ++i) {
      const v1::Thread& thread = profile_.threads(profile_.contexts(i).thread());
      const v1::Process& process = profile_.processes(thread.process());
      const Tags::OfContext& own = tags.Of(i);
      tree_.contexts.push_back(
          {.side = side,
           .process = named(process.name(), "pid", process.pid()),
           .thread = named(thread.name(), "tid", thread.tid()),
           .class_name = profile_.contexts(i).class_name(),
           .vm_tag = TagFrame(own.vm),
           .vm_entry = own.entry ? std::optional(TagFrame(*own.entry)) : std::nullopt,
           .user_tag = TagFrame(own.user)});
    }
  }

  void AddSamples() {
    std::vector<uint32_t> leaves;
    for (const ShownStacks::Group& group : stacks_.groups()) leaves.push_back(AddPath(group));
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> groups;
    for (int i = 0; i < profile_.samples().context_size(); ++i) {
      const uint32_t leaf = leaves[stacks_.GroupOf(i)];
      const uint32_t context = first_context_ + profile_.samples().context(i);
      const auto [group, added] = groups.try_emplace({leaf, context}, tree_.groups.size());
      if (added) tree_.groups.push_back({.leaf = leaf, .site = SiteOf(leaf), .context = context});
      tree_.groups[group->second].measure += MeasureOf(profile_, i);
      tree_.group_of_sample.push_back(group->second);
    }
  }

 private:
  uint32_t NumberOf(const FrameTree::Frame& frame) {
    const auto [entry, added] = frame_numbers_.try_emplace(
        {frame.function, frame.code, frame.file, frame.line, frame.inlined}, tree_.frames.size());
    if (added) tree_.frames.push_back(frame);
    return entry->second;
  }

  uint32_t TagFrame(uint32_t tag) {
    const uint32_t label = labels_.functions[stacks_.FunctionOfTag(tag)];
    return NumberOf({.function = label, .code = label});
  }

  // Outermost first.
  const std::vector<uint32_t>& FramesOf(uint32_t index) {
    std::vector<uint32_t>& frames = frames_of_location_[index];
    if (!frames.empty()) return frames;
    const v1::Location& location = profile_.locations(index);
    for (int i = location.frames_size(); i-- > 0;) {
      const v1::SourceFrame& frame = location.frames(i);
      frames.push_back(NumberOf({.function = labels_.functions[frame.function()],
                                 .code = labels_.codes[location.code()],
                                 .file = frame.file() == 0 ? 0 : first_file_ + frame.file(),
                                 .line = frame.line(),
                                 .inlined = !frames.empty()}));
    }
    return frames;
  }

  uint32_t AddPath(const ShownStacks::Group& group) {
    std::vector<uint32_t>& known = node_of_stack_[group.truncated ? 1 : 0];
    if (group.truncated && known[0] == 0) known[0] = nodes_.Push(0, TagFrame(Tags::kTruncated));
    uint32_t stack = group.stack;
    for (; stack != 0 && known[stack] == 0; stack = stacks_.CallerOf(stack)) {
      unknown_.push_back(stack);
    }
    uint32_t node = known[stack];
    for (; !unknown_.empty(); unknown_.pop_back()) {
      for (const uint32_t frame : FramesOf(stacks_.LocationOf(unknown_.back()))) {
        node = nodes_.Push(node, frame);
      }
      known[unknown_.back()] = node;
    }
    return group.exit_frame ? nodes_.Push(node, TagFrame(*group.exit_frame)) : node;
  }

  uint32_t SiteOf(uint32_t leaf) const {
    if (!IsAllocation(profile_.header())) return leaf;
    const bool wants_managed = HasClasses(profile_.header().kind());
    uint32_t nearest = 0;
    // In a truncated stack, this is the tag.
    uint32_t outermost = leaf;
    for (uint32_t node = leaf; node != 0; node = tree_.ParentOf(node)) {
      const uint32_t function = tree_.FrameAt(node).function;
      outermost = node;
      if (is_allocator_[function] || tree_.labels[function].is_tag()) continue;
      if (!wants_managed || tree_.labels[function].is_managed()) return node;
      if (nearest == 0) nearest = node;
    }
    if (nearest != 0) return nearest;
    return is_allocator_[tree_.FrameAt(leaf).function] ? outermost : leaf;
  }

  const v1::Profile& profile_;
  const Labelling::OfProfile& labels_;
  FrameTree& tree_;
  StackTable& nodes_;
  FrameNumbers& frame_numbers_;
  ShownStacks stacks_;
  uint32_t first_file_;
  uint32_t first_context_;
  // By label.
  std::vector<bool> is_allocator_;
  std::vector<std::vector<uint32_t>> frames_of_location_;
  // For complete stacks, and for truncated ones.
  std::array<std::vector<uint32_t>, 2> node_of_stack_;
  std::vector<uint32_t> unknown_;
};

FrameTree Build(const std::vector<const v1::Profile*>& profiles) {
  Labelling labelling = LabelProfiles(profiles);
  FrameTree tree{.labels = std::move(labelling.labels)};
  StackTable nodes(tree.nodes);
  FrameNumbers frame_numbers;
  for (size_t side = 0; side < profiles.size(); ++side) {
    SideReader reader(*profiles[side], labelling.profiles[side], tree, nodes, frame_numbers);
    reader.AddContexts(side, /*with_ids=*/profiles.size() == 1);
    reader.AddSamples();
  }
  return tree;
}

}  // namespace

FrameTree BuildFrameTree(const v1::Profile& profile) { return Build({&profile}); }

FrameTree BuildFrameTree(const v1::Profile& before, const v1::Profile& after) {
  return Build({&before, &after});
}

}  // namespace profd
