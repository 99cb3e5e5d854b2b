#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <absl/container/node_hash_set.h>

#include <optional>
#include <string>
#include <vector>

#include "profile/store/assemble.h"
#include "runtimes/runtime.h"

namespace profd {

// Reads VM tags and thread tasks off the stacks of a profile that is being built, by the rules of
// each process's runtime. The results last as long as it does.
class StackInference {
 public:
  explicit StackInference(const v1::Profile& profile) : profile_(profile) {}

  // For a location in generated code that is not a known function's.
  void NoteUnnamedCode(uint32_t location) { unnamed_code_.insert(location); }

  // `stack` is one of the profile's.
  Inference Infer(const Runtime& runtime, const SampleContext& context, bool is_first_thread,
                  uint32_t stack);

 private:
  // Innermost first, and at least one.
  std::vector<StackFrame> FramesAt(uint32_t location) const;
  Inference TagOf(const Runtime& runtime, uint32_t stack);
  Inference TagAt(const Runtime& runtime, uint32_t location, std::optional<uint32_t> callee);
  std::string_view TaskOf(const Runtime& runtime, uint32_t stack);
  std::string_view TaskAt(const Runtime& runtime, uint32_t location);

  const v1::Profile& profile_;
  absl::flat_hash_set<uint32_t> unnamed_code_;
  absl::node_hash_set<std::string> entries_;
  // By a location and the one that it has called, and by a location. Empty where they do not tell.
  absl::flat_hash_map<std::pair<uint32_t, std::optional<uint32_t>>, Inference> tags_;
  absl::node_hash_map<uint32_t, std::string_view> tasks_;
  // By stack: one of those tasks, or null until it is needed.
  std::vector<const std::string_view*> stack_tasks_;
  // By stack: whether its callers are known to give no tag.
  std::vector<bool> callers_are_silent_;
};

}  // namespace profd
