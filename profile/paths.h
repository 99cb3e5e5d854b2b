#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "profile/tags.h"
#include "profile/weight.h"
#include "proto/profile.pb.h"

namespace profd {

// Samples that take the same path through every trie.
struct SampleGroup {
  uint32_t stack = 0;
  // One of the contexts that have the group's tags.
  uint32_t context = 0;
  bool truncated = false;
  Tally tally;
};

// One node of a path: an index in the trie's table, and the region that it came from.
struct Step {
  uint32_t index = 0;
  uint32_t code = 0;

  bool operator==(const Step&) const = default;
};

constexpr bool IsInclusive(v1::Shape::TrieKind kind) {
  return kind == v1::Shape::INCLUSIVE_FUNCTION || kind == v1::Shape::INCLUSIVE_CODE;
}

constexpr bool IsByFunction(v1::Shape::TrieKind kind) {
  return kind == v1::Shape::INCLUSIVE_FUNCTION || kind == v1::Shape::EXCLUSIVE_FUNCTION;
}

// What a sample looks like under the shape in the profile's header: which frames show, and which
// path it takes through each trie. The profile's tables must end with their tags, and its stacks
// and samples must outlive this.
class Paths {
 public:
  // A location, without the indirections of its message.
  struct Site {
    uint32_t code = 0;
    // Its source frames, innermost first, in a numbering of all locations' frames.
    uint32_t first_frame = 0;
    uint32_t end_frame = 0;
    Tags::Marker kind = Tags::kNoCode;
  };

  enum class Showing : uint8_t { kShown, kInvisible, kDropped };

  explicit Paths(const v1::Profile& profile);

  // If `group_of_sample` is given, it gets each sample's position in the result.
  std::vector<SampleGroup> GroupSamples(std::vector<uint32_t>* group_of_sample = nullptr) const;

  // The locations of a stack that show, leaf first.
  struct Shown {
    std::span<const uint32_t> locations;
    // True if an exit frame stands in for the leaf.
    bool exit_frame = false;
  };
  // The result is valid until the next call of Show or Append.
  Shown Show(uint32_t stack);

  // Appends the group's path below the root.
  void Append(const SampleGroup& group, v1::Shape::TrieKind kind, std::vector<Step>& path);

  // At least the sum of the lengths of the groups' paths.
  uint64_t MostSteps(std::span<const SampleGroup> groups, bool by_function) const;

  const Site& site(uint32_t location) const { return sites_[location]; }
  std::span<const uint32_t> frame_functions() const { return frame_functions_; }
  uint32_t ExitFrameOf(const SampleGroup& group) const {
    return tags_.Of(group.context).exit_frame();
  }
  Step TagStep(uint32_t tag, bool by_function) const {
    return {(by_function ? first_tag_function_ : first_tag_code_) + tag, first_tag_code_ + tag};
  }

 private:
  void AppendTags(const SampleGroup& group, bool by_function, std::vector<Step>& path) const;
  void AppendInward(Shown shown, bool by_function, std::vector<Step>& path) const;
  void AppendOutward(Shown shown, bool by_function, std::vector<Step>& path) const;
  void AppendFrame(const Site& site, bool by_function, std::vector<Step>& path) const;

  const v1::Profile& profile_;
  Tags tags_;
  bool transitions_;
  uint32_t first_tag_code_;
  uint32_t first_tag_function_;
  // Both by location. The second is read most, and fits in a cache by itself.
  std::vector<Site> sites_;
  std::vector<Showing> showings_;
  std::vector<uint32_t> frame_functions_;
  std::vector<uint32_t> shown_;
};

}  // namespace profd
