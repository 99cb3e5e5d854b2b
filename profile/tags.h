#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/profile.pb.h"

namespace profd {

inline constexpr const char* kUnknownTag = "[Unknown Tag]";
// The VM tags of a thread that is not on a CPU.
inline constexpr const char* kBlockedTag = "Blocked";
inline constexpr const char* kPreemptedTag = "Preempted";

// "sdk", "vm" or "stack".
inline const char* NameOf(v1::TagSource source) {
  if (source == v1::TAG_SOURCE_SDK) return "sdk";
  return source == v1::TAG_SOURCE_VM ? "vm" : "stack";
}

// The tag table, which ends both Profile.codes and Profile.functions. It follows from the contexts
// and the shape alone, so a reader of a finished profile derives the numbers that its builder used.
// A tag's number is its position in this table. A target cannot forge a marker, or a VM tag with a
// user tag: tags of different roles stay apart, whatever their names.
class Tags {
 public:
  // The first tags. Those after kTruncated exist only with Shape.transitions.
  enum Marker : uint32_t {
    kRoot,
    kTruncated,
    kNoCode,
    kNativeCode,
    kUnoptimizedCode,
    kOptimizedCode,
    kInlineStart,
    kInlineEnd,
  };

  struct OfContext {
    uint32_t vm = 0;
    std::optional<uint32_t> entry;
    uint32_t user = 0;

    // The tag that stands in for a leaf that is not shown.
    uint32_t exit_frame() const { return entry.value_or(vm); }
  };

  explicit Tags(const v1::Profile& profile);
  static size_t CountFor(const v1::Profile& profile) { return Tags(profile).size(); }

  size_t size() const { return names_.size(); }
  const OfContext& Of(uint32_t context) const { return contexts_[context]; }
  void AppendToTables(v1::Profile& profile) const;

 private:
  std::vector<std::string> names_;
  std::vector<OfContext> contexts_;
};

}  // namespace profd
