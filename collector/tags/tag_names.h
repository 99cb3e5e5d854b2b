#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <string>

#include "collector/events.h"
#include "collector/tags/segment.h"

namespace profd {

// Stands for a name in one TagNames. Ids are dense, and equal names have equal ids.
using TagId = uint16_t;
// The thread had set no such tag.
inline constexpr TagId kTagNotSet = 0;
// It may have had one, but which is not known.
inline constexpr TagId kTagLost = 1;

struct ThreadTags {
  TagId vm = kTagNotSet;
  // Set only with the VM tags Native and Runtime.
  TagId entry = kTagNotSet;
  TagId user = kTagNotSet;
  TagId task = kTagNotSet;

  bool any_lost() const { return vm == kTagLost || user == kTagLost || task == kTagLost; }
  bool operator==(const ThreadTags&) const = default;
};

inline constexpr ThreadTags kLostTags = {.vm = kTagLost, .user = kTagLost, .task = kTagLost};

// Turns the words that a target writes into ids, and keeps a copy of the names that were asked
// for. Its memory is bounded: names beyond the bound are lost, as are those that are not intact.
class TagNames {
 public:
  TagNames();

  ThreadTags Decode(const SdkSegment& segment, uint64_t word);

  // Any bytes. Empty for kTagNotSet, and kLostTagName for kTagLost.
  const std::string& NameOf(TagId id) const { return names_[id]; }
  size_t size() const { return names_.size(); }

 private:
  struct Tag {
    TagId name = kTagLost;
    TagId entry = kTagNotSet;
  };

  Tag Resolve(const SdkSegment& segment, uint32_t shared_id);
  TagId Intern(const std::string& name);

  std::deque<std::string> names_;
  size_t name_bytes_ = 0;
  absl::flat_hash_map<std::string, TagId> ids_;
  absl::flat_hash_map<uint32_t, Tag> tags_;
  std::array<TagId, PROFD_TASK_OTHER + 1> tasks_{};
};

}  // namespace profd
