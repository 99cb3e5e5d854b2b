#include "profile/paths.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace profd {
namespace {

using Showing = Paths::Showing;

Tags::Marker KindOf(const v1::Code& code) {
  if (code.kind() == v1::Code::NATIVE) return Tags::kNativeCode;
  if (code.kind() != v1::Code::MANAGED) return Tags::kNoCode;
  return code.tier() == v1::Code::OPTIMIZED ? Tags::kOptimizedCode : Tags::kUnoptimizedCode;
}

Showing ShowingOf(const v1::Code& code, const v1::Shape& shape) {
  if (code.invisible() && !shape.show_invisible()) return Showing::kInvisible;
  if (code.kind() == v1::Code::NATIVE && shape.managed_only()) return Showing::kDropped;
  return Showing::kShown;
}

}  // namespace

Paths::Paths(const v1::Profile& profile)
    : profile_(profile),
      tags_(profile),
      transitions_(profile.header().shape().transitions()),
      first_tag_code_(profile.codes_size() - tags_.size()),
      first_tag_function_(profile.functions_size() - tags_.size()) {
  sites_.reserve(profile.locations_size());
  for (const v1::Location& location : profile.locations()) {
    const v1::Code& code = profile.codes(location.code());
    const uint32_t first = frame_functions_.size();
    for (const auto& frame : location.frames()) frame_functions_.push_back(frame.function());
    sites_.push_back({.code = location.code(),
                      .first_frame = first,
                      .end_frame = static_cast<uint32_t>(frame_functions_.size()),
                      .kind = KindOf(code)});
    showings_.push_back(ShowingOf(code, profile.header().shape()));
  }
}

std::vector<SampleGroup> Paths::GroupSamples(std::vector<uint32_t>* group_of_sample) const {
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> first_with_tags;
  std::vector<uint32_t> representative;
  for (int context = 0; context < profile_.contexts_size(); ++context) {
    const Tags::OfContext& tags = tags_.Of(context);
    representative.push_back(
        first_with_tags.try_emplace({tags.vm, tags.exit_frame(), tags.user}, context)
            .first->second);
  }
  const v1::Samples& samples = profile_.samples();
  absl::flat_hash_map<uint64_t, uint32_t> positions;
  std::vector<SampleGroup> groups;
  for (int i = 0; i < samples.stack_size(); ++i) {
    const SampleGroup group{.stack = samples.stack(i),
                            .context = representative[samples.context(i)],
                            .truncated = samples.walk_end(i) != v1::WALK_END_COMPLETE};
    const uint64_t key =
        uint64_t{group.stack} << 32 | group.context << 1 | (group.truncated ? 1 : 0);
    const auto [position, added] = positions.try_emplace(key, groups.size());
    if (added) groups.push_back(group);
    groups[position->second].tally += {1, SampleWeight(profile_, i)};
    if (group_of_sample != nullptr) group_of_sample->push_back(position->second);
  }
  return groups;
}

Paths::Shown Paths::Show(uint32_t stack) {
  const uint32_t* locations = profile_.stacks().location().data();
  const uint32_t* callers = profile_.stacks().callers().data();
  shown_.clear();
  bool leaf_dropped = false;
  for (; stack != 0; stack = callers[stack - 1]) {
    const uint32_t location = locations[stack - 1];
    const Showing showing = showings_[location];
    if (showing == Showing::kShown) shown_.push_back(location);
    if (showing == Showing::kDropped && shown_.empty()) leaf_dropped = true;
  }
  return {.locations = shown_, .exit_frame = leaf_dropped || shown_.empty()};
}

void Paths::Append(const SampleGroup& group, v1::Shape::TrieKind kind, std::vector<Step>& path) {
  const bool by_function = IsByFunction(kind);
  const Shown shown = Show(group.stack);
  const Step truncated = TagStep(Tags::kTruncated, by_function);
  const Step exit_frame = TagStep(ExitFrameOf(group), by_function);
  AppendTags(group, by_function, path);
  if (IsInclusive(kind)) {
    if (group.truncated) path.push_back(truncated);
    AppendInward(shown, by_function, path);
    if (shown.exit_frame) path.push_back(exit_frame);
  } else {
    if (shown.exit_frame) path.push_back(exit_frame);
    AppendOutward(shown, by_function, path);
    if (group.truncated) path.push_back(truncated);
  }
}

uint64_t Paths::MostSteps(std::span<const SampleGroup> groups, bool by_function) const {
  // Three tags, [Truncated] and an exit frame; and for a frame, its kind and two inline markers.
  constexpr uint64_t kMostPerPath = 5;
  const uint64_t markers = transitions_ ? 3 : 0;
  const v1::Stacks& stacks = profile_.stacks();
  std::vector<uint32_t> steps(stacks.callers_size() + 1);
  for (int row = 0; row < stacks.callers_size(); ++row) {
    const Site& site = sites_[stacks.location(row)];
    const uint64_t frames = by_function ? site.end_frame - site.first_frame : 1;
    steps[row + 1] = std::min<uint64_t>(steps[stacks.callers(row)] + frames + markers, UINT32_MAX);
  }
  uint64_t sum = 0;
  for (const SampleGroup& group : groups) sum += steps[group.stack] + kMostPerPath;
  return sum;
}

void Paths::AppendTags(const SampleGroup& group, bool by_function, std::vector<Step>& path) const {
  const Tags::OfContext& tags = tags_.Of(group.context);
  const v1::Shape::TagOrder order = profile_.header().shape().tags();
  if (order == v1::Shape::USER || order == v1::Shape::USER_VM) {
    path.push_back(TagStep(tags.user, by_function));
  }
  if (order == v1::Shape::USER || order == v1::Shape::NONE) return;
  path.push_back(TagStep(tags.vm, by_function));
  if (tags.entry) path.push_back(TagStep(*tags.entry, by_function));
  if (order == v1::Shape::VM_USER) path.push_back(TagStep(tags.user, by_function));
}

void Paths::AppendInward(Shown shown, bool by_function, std::vector<Step>& path) const {
  Tags::Marker state = Tags::kNoCode;
  for (size_t i = shown.locations.size(); i-- > 0;) {
    const Site& site = sites_[shown.locations[i]];
    if (transitions_ && std::exchange(state, site.kind) != site.kind) {
      path.push_back(TagStep(state, by_function));
    }
    const size_t start = path.size();
    AppendFrame(site, by_function, path);
    std::reverse(path.begin() + start, path.end());
  }
}

void Paths::AppendOutward(Shown shown, bool by_function, std::vector<Step>& path) const {
  Tags::Marker state = Tags::kNoCode;
  for (const uint32_t location : shown.locations) {
    const Site& site = sites_[location];
    AppendFrame(site, by_function, path);
    if (transitions_ && std::exchange(state, site.kind) != site.kind) {
      path.push_back(TagStep(state, by_function));
    }
  }
}

// Innermost first.
inline void Paths::AppendFrame(const Site& site, bool by_function, std::vector<Step>& path) const {
  if (!by_function) return path.push_back({site.code, site.code});
  const uint32_t own = site.end_frame - 1;
  if (site.first_frame != own) {
    if (transitions_) path.push_back(TagStep(Tags::kInlineEnd, by_function));
    for (uint32_t frame = site.first_frame; frame != own; ++frame) {
      path.push_back({frame_functions_[frame], site.code});
    }
    if (transitions_) path.push_back(TagStep(Tags::kInlineStart, by_function));
  }
  path.push_back({frame_functions_[own], site.code});
}

}  // namespace profd
