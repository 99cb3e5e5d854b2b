#pragma once

#include "base/status.h"
#include "profile/shown_stacks.h"
#include "proto/profile.pb.h"

namespace profd {

// `table_size` bounds the indexes of both tables. RESOURCE_EXHAUSTED if the trie would take
// gigabytes.
absl::Status BuildTrie(const ShownStacks& stacks, v1::Shape::TrieKind kind, size_t table_size,
                       v1::Trie& trie);

}  // namespace profd
