#include "profile/view/compact.h"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

#include "profile/query/filter.h"

namespace profd {
namespace {

// The entries of one list that stay, and their new indexes. Keep, then Apply, then look up.
class Survivors {
 public:
  explicit Survivors(int size) : new_index_(size, kDropped) {}

  void Keep(uint32_t index) { new_index_[index] = 0; }
  bool Kept(uint32_t index) const { return new_index_[index] != kDropped; }
  uint32_t operator[](uint32_t index) const { return new_index_[index]; }

  std::vector<uint32_t> InOrder() const {
    std::vector<uint32_t> order;
    for (uint32_t index = 0; index < new_index_.size(); ++index) {
      if (Kept(index)) order.push_back(index);
    }
    return order;
  }

  template <typename List>
  void Apply(List& list, const std::vector<uint32_t>& order) {
    // Only the pointers to the entries move. Those that are dropped end up last.
    const std::vector<typename List::value_type*> entries(list.pointer_begin(), list.pointer_end());
    auto next = list.pointer_begin();
    for (const uint32_t index : order) {
      new_index_[index] = next - list.pointer_begin();
      *next++ = entries[index];
    }
    for (uint32_t index = 0; index < entries.size(); ++index) {
      if (!Kept(index)) *next++ = entries[index];
    }
    list.DeleteSubrange(order.size(), entries.size() - order.size());
  }

  template <typename List>
  void Apply(List& list) {
    Apply(list, InOrder());
  }

 private:
  static constexpr uint32_t kDropped = UINT32_MAX;
  std::vector<uint32_t> new_index_;
};

// Compacts a list by its one column of references.
template <typename List>
void CompactBy(google::protobuf::RepeatedField<uint32_t>& references, List& list) {
  Survivors survivors(list.size());
  for (const uint32_t index : references) survivors.Keep(index);
  survivors.Apply(list);
  for (uint32_t& index : references) index = survivors[index];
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
  Survivors codes(profile.codes_size());
  for (const v1::Location& location : profile.locations()) codes.Keep(location.code());
  std::vector<uint32_t> order = codes.InOrder();
  std::ranges::sort(order, {}, [&](uint32_t index) {
    const v1::Code& code = profile.codes(index);
    return std::tuple(code.dead(), code.process(), code.start(), index);
  });
  codes.Apply(*profile.mutable_codes(), order);
  for (v1::Location& location : *profile.mutable_locations()) {
    location.set_code(codes[location.code()]);
  }
}

// `references(visit)` calls `visit(index)` for each reference to `list`, and stores the result.
template <typename List, typename References>
void CompactThrough(List& list, References references) {
  Survivors survivors(list.size());
  references([&](uint32_t index) {
    survivors.Keep(index);
    return index;
  });
  survivors.Apply(list);
  references([&](uint32_t index) { return survivors[index]; });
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
