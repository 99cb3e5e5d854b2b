#pragma once

#include "base/status.h"
#include "profile/view/shown_stacks.h"
#include "profile/view/trie_encoder.h"
#include "proto/profile.pb.h"

namespace profd {

// RESOURCE_EXHAUSTED if the trie would take gigabytes.
absl::Status BuildTrie(const v1::Profile& profile, const ShownStacks& stacks,
                       v1::Shape::TrieKind kind, TrieEncoder::Sink sink);

}  // namespace profd
