#include "profile/view/compact.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

#include "profile/query/filter.h"

namespace profd {
namespace {

// Drops the entries of `list` that nothing refers to. `references(visit)` calls `visit(index)` for
// each reference to it, and stores the result. Given a `key` of an index, the rest are sorted by
// it.
template <typename List, typename References, typename Key = std::identity>
void CompactThrough(List& list, References references, Key key = {}) {
  constexpr uint32_t kDropped = UINT32_MAX;
  std::vector<uint32_t> new_index(list.size(), kDropped);
  references([&](uint32_t index) { return new_index[index] = index; });
  std::vector<uint32_t> order(list.size());
  std::iota(order.begin(), order.end(), 0);
  const auto dropped =
      std::ranges::stable_partition(order, [&](uint32_t it) { return new_index[it] != kDropped; });
  if constexpr (!std::is_same_v<Key, std::identity>)
    std::ranges::sort(order.begin(), dropped.begin(), {}, key);

  // Only the pointers to the entries move.
  const std::vector<typename List::value_type*> entries(list.pointer_begin(), list.pointer_end());
  for (uint32_t position = 0; position < order.size(); ++position) {
    list.pointer_begin()[position] = entries[order[position]];
    new_index[order[position]] = position;
  }
  list.DeleteSubrange(order.size() - dropped.size(), dropped.size());
  references([&](uint32_t index) { return new_index[index]; });
}

// Compacts a list by its one column of references.
template <typename List>
void CompactBy(google::protobuf::RepeatedField<uint32_t>& references, List& list) {
  CompactThrough(list, [&](auto visit) {
    for (uint32_t& index : references) index = visit(index);
  });
}

void CompactStacks(v1::Profile& profile) {
  auto& locations = *profile.mutable_stacks()->mutable_location();
  auto& callers = *profile.mutable_stacks()->mutable_callers();
  // First whether a stack is used, then its new number.
  std::vector<uint32_t> number(callers.size() + 1);
  for (const uint32_t stack : profile.samples().stack()) number[stack] = 1;
  for (int stack = callers.size(); stack > 0; --stack) number[callers[stack - 1]] |= number[stack];
  number[0] = 0;
  int kept = 0;
  for (int row = 0; row < callers.size(); ++row) {
    if (number[row + 1] == 0) continue;
    locations[kept] = locations[row];
    callers[kept] = number[callers[row]];
    number[row + 1] = ++kept;
  }
  locations.Truncate(kept);
  callers.Truncate(kept);
  for (uint32_t& stack : *profile.mutable_samples()->mutable_stack()) stack = number[stack];
}

void CompactCodes(v1::Profile& profile) {
  const auto references = [&](auto visit) {
    for (auto& location : *profile.mutable_locations()) location.set_code(visit(location.code()));
  };
  CompactThrough(*profile.mutable_codes(), references, [&](uint32_t index) {
    const v1::Code& code = profile.codes(index);
    return std::tuple(code.dead(), code.process(), code.start(), index);
  });
}

void CompactFunctions(v1::Profile& profile) {
  CompactThrough(*profile.mutable_functions(), [&](auto visit) {
    for (v1::Code& code : *profile.mutable_codes()) code.set_function(visit(code.function()));
    for (v1::Location& location : *profile.mutable_locations()) {
      for (auto& frame : *location.mutable_frames()) frame.set_function(visit(frame.function()));
    }
  });
}

void CompactFiles(v1::Profile& profile) {
  if (profile.files().empty()) profile.add_files();
  CompactThrough(*profile.mutable_files(), [&](auto visit) {
    visit(0);
    for (auto& function : *profile.mutable_functions()) function.set_file(visit(function.file()));
    for (v1::Location& location : *profile.mutable_locations()) {
      for (auto& frame : *location.mutable_frames()) frame.set_file(visit(frame.file()));
    }
  });
}

void CompactOwners(v1::Profile& profile) {
  CompactThrough(*profile.mutable_mappings(), [&](auto visit) {
    for (v1::Code& code : *profile.mutable_codes()) {
      if (code.has_mapping()) code.set_mapping(visit(code.mapping()));
    }
  });
  CompactThrough(*profile.mutable_threads(), [&](auto visit) {
    for (auto& context : *profile.mutable_contexts()) context.set_thread(visit(context.thread()));
  });
  std::vector<uint32_t> watched;
  for (int i = 0; i < profile.processes_size(); ++i) {
    const v1::Process& process = profile.processes(i);
    if (process.unsampled_ns() > 0 || process.excess_ns() > 0 ||
        (profile.threads().empty() && Picks(profile.header().filter(), process))) {
      watched.push_back(i);
    }
  }
  CompactThrough(*profile.mutable_processes(), [&](auto visit) {
    for (const uint32_t index : watched) visit(index);
    for (auto& thread : *profile.mutable_threads()) thread.set_process(visit(thread.process()));
    for (auto& mapping : *profile.mutable_mappings()) mapping.set_process(visit(mapping.process()));
    for (v1::Code& code : *profile.mutable_codes()) {
      if (code.has_process()) code.set_process(visit(code.process()));
    }
  });
}

}  // namespace

void DropTicksAndTries(v1::Profile& profile) {
  profile.clear_inclusive_code_trie();
  profile.clear_exclusive_code_trie();
  profile.clear_inclusive_function_trie();
  profile.clear_exclusive_function_trie();
  for (v1::Code& code : *profile.mutable_codes()) {
    code.clear_ticks();
    code.clear_addresses();
    code.clear_callers();
    code.clear_callees();
  }
  for (v1::Function& function : *profile.mutable_functions()) {
    function.clear_codes();
    function.clear_ticks();
    function.clear_lines();
    function.clear_callers();
    function.clear_callees();
  }
}

void Compact(v1::Profile& profile) {
  CompactStacks(profile);
  CompactBy(*profile.mutable_stacks()->mutable_location(), *profile.mutable_locations());
  CompactBy(*profile.mutable_samples()->mutable_context(), *profile.mutable_contexts());
  CompactCodes(profile);
  CompactFunctions(profile);
  CompactFiles(profile);
  CompactOwners(profile);
  DropTicksAndTries(profile);
}

}  // namespace profd
