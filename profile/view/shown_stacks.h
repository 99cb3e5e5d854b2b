#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "profile/tags.h"
#include "profile/weight.h"
#include "proto/profile.pb.h"

namespace profd {

// A profile's samples as the shape in its header shows them: without the frames that it hides, and
// grouped by their path through the tries. Stacks stay a tree with their own numbers, so that work
// on the callers that many samples share is done once.
class ShownStacks {
 public:
  // A location, without the indirections of its message.
  struct Site {
    uint32_t code = 0;
    // Its source frames, innermost first, in a numbering of all locations' frames.
    uint32_t first_frame = 0;
    uint32_t end_frame = 0;
    Tags::Marker kind = Tags::kNoCode;
  };

  // Samples that take the same path through every trie.
  struct Group {
    // The innermost frame that shows, or 0.
    uint32_t stack = 0;
    // Names a list of leading tags.
    uint32_t lead = 0;
    bool truncated = false;
    // The tag that stands in for the leaf.
    std::optional<uint32_t> exit_frame;
    Tally tally;
  };

  // The profile's tables must end with their tags, and its stacks must outlive this.
  explicit ShownStacks(const v1::Profile& profile);

  std::span<const Group> groups() const { return groups_; }
  uint32_t GroupOf(int sample) const { return group_of_sample_[sample]; }
  // Outermost first.
  std::span<const uint32_t> LeadingTags(const Group& group) const { return leads_[group.lead]; }

  // One more than the highest stack number.
  uint32_t size() const { return callers_.size(); }
  // The nearest caller that shows, or 0.
  uint32_t CallerOf(uint32_t stack) const { return callers_[stack]; }
  uint32_t LocationOf(uint32_t stack) const { return locations_[stack - 1]; }
  const Site& SiteOf(uint32_t stack) const { return sites_[LocationOf(stack)]; }
  std::span<const uint32_t> frame_functions() const { return frame_functions_; }

  bool transitions() const { return transitions_; }
  uint32_t CodeOfTag(uint32_t tag) const { return first_tag_code_ + tag; }
  uint32_t FunctionOfTag(uint32_t tag) const { return first_tag_function_ + tag; }

 private:
  enum class Showing : uint8_t { kShown, kInvisible, kDropped };

  void ReadLocations(const v1::Profile& profile);
  std::vector<uint32_t> ListLeads(const v1::Profile& profile, const Tags& tags);
  void GroupSamples(const v1::Profile& profile, const Tags& tags);
  Group LeafOf(uint32_t stack, uint32_t exit_frame, bool is_managed,
               const v1::Stacks& stacks) const;

  bool transitions_;
  uint32_t first_tag_code_ = 0;
  uint32_t first_tag_function_ = 0;
  std::span<const uint32_t> locations_;
  std::vector<uint32_t> callers_;
  // Both by location.
  std::vector<Site> sites_;
  std::vector<Showing> showings_;
  std::vector<uint32_t> frame_functions_;
  std::vector<std::vector<uint32_t>> leads_;
  std::vector<Group> groups_;
  std::vector<uint32_t> group_of_sample_;
};

}  // namespace profd
