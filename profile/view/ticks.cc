#include "profile/view/ticks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>
#include <vector>

namespace profd {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

bool IsBrief(const v1::Profile& profile) {
  return profile.header().shape().detail() != v1::Shape::FULL;
}

struct TickCounts {
  Tally exclusive;
  Tally inclusive;

  void AddTo(v1::Ticks& ticks) const {
    ticks.set_exclusive(ticks.exclusive() + exclusive.count);
    ticks.set_inclusive(ticks.inclusive() + inclusive.count);
    ticks.set_exclusive_weight(ticks.exclusive_weight() + exclusive.weight);
    ticks.set_inclusive_weight(ticks.inclusive_weight() + inclusive.weight);
  }
};

// Counts for one table, during a walk of the tree of stacks. A place is where in an entry a frame
// was: an address of a region, or a line of a function. An entry's ticks are the sum of its
// places'.
class Counter {
 public:
  Counter(size_t entries, size_t places, bool brief)
      : brief_(brief), innermost_(entries, kNone), places_(places) {}

  void TickLeaf(uint32_t place, const Tally& tally) { places_[place].ticks.exclusive += tally; }

  // `tally` is all the samples whose stacks hold this frame. If its entry or its call is already on
  // the stack, they have been counted there.
  void Enter(uint32_t entry, uint32_t place, const Tally& tally) {
    const uint32_t outer = std::exchange(innermost_[entry], place);
    if (outer != kNone) places_[outer].ticks.inclusive -= tally;
    places_[place].ticks.inclusive += tally;
    const uint32_t call = open_.empty() || brief_ ? kNone : CallTo(entry);
    if (call != kNone && calls_[call].times_open++ == 0) calls_[call].tally += tally;
    open_.push_back({entry, place, outer, call});
  }

  void Leave() {
    const OpenFrame& frame = open_.back();
    innermost_[frame.entry] = frame.outer_place;
    if (frame.call != kNone) --calls_[frame.call].times_open;
    open_.pop_back();
  }

  const TickCounts& At(uint32_t place) const { return places_[place].ticks; }

  template <typename Table>
  void WriteCalls(Table& table) {
    std::ranges::sort(calls_, {}, [](const Call& call) {
      return std::tuple(~call.tally.weight, call.caller, call.callee);
    });
    for (const Call& call : calls_) {
      Write(call.callee, call.tally, *table[call.caller].add_callees());
      Write(call.caller, call.tally, *table[call.callee].add_callers());
    }
  }

 private:
  struct Call {
    uint32_t caller = 0;
    uint32_t callee = 0;
    uint32_t times_open = 0;
    Tally tally;
  };

  struct Place {
    TickCounts ticks;
    // Most places only ever call one entry, so this saves nearly every hash lookup.
    uint32_t last_callee = kNone;
    uint32_t last_call = 0;
  };

  struct OpenFrame {
    uint32_t entry = 0;
    uint32_t place = 0;
    uint32_t outer_place = kNone;
    uint32_t call = kNone;
  };

  static void Write(uint32_t index, const Tally& tally, v1::Edge& edge) {
    edge.set_index(index);
    edge.set_count(tally.count);
    edge.set_weight(tally.weight);
  }

  uint32_t CallTo(uint32_t callee) {
    const OpenFrame& caller = open_.back();
    Place& place = places_[caller.place];
    if (std::exchange(place.last_callee, callee) != callee) {
      const auto [position, added] =
          call_positions_.try_emplace(uint64_t{caller.entry} << 32 | callee, calls_.size());
      if (added) calls_.push_back({.caller = caller.entry, .callee = callee});
      place.last_call = position->second;
    }
    return place.last_call;
  }

  const bool brief_;
  // By entry: its place nearest the leaf on the current stack.
  std::vector<uint32_t> innermost_;
  std::vector<Place> places_;
  std::vector<Call> calls_;
  absl::flat_hash_map<uint64_t, uint32_t> call_positions_;
  std::vector<OpenFrame> open_;
};

// A stack, with all the samples that pass through it. As a child or a sibling, 0 means none.
struct StackNode {
  Tally tally;
  uint32_t first_child = 0;
  uint32_t next_sibling = 0;
};

// Lets the stacks be walked from the top. Those without samples are left out.
std::vector<StackNode> LinkStacks(const ShownStacks& stacks) {
  std::vector<StackNode> tree(stacks.size());
  for (const ShownStacks::Group& group : stacks.groups()) tree[group.stack].tally += group.tally;
  for (uint32_t stack = stacks.size(); stack-- > 1;) {
    if (tree[stack].tally.count == 0) continue;
    StackNode& caller = tree[stacks.CallerOf(stack)];
    caller.tally += tree[stack].tally;
    tree[stack].next_sibling = std::exchange(caller.first_child, stack);
  }
  return tree;
}

// Visits each stack once, however many samples share it.
void WalkStacks(const ShownStacks& stacks, Counter& codes, Counter& functions) {
  const std::vector<StackNode> tree = LinkStacks(stacks);
  const auto enter = [&](uint32_t stack) {
    const ShownStacks::Site& site = stacks.SiteOf(stack);
    codes.Enter(site.code, stacks.LocationOf(stack), tree[stack].tally);
    for (uint32_t frame = site.end_frame; frame-- != site.first_frame;) {
      functions.Enter(stacks.frame_functions()[frame], frame, tree[stack].tally);
    }
  };
  const auto leave = [&](uint32_t stack) {
    const ShownStacks::Site& site = stacks.SiteOf(stack);
    codes.Leave();
    for (uint32_t frame = site.first_frame; frame != site.end_frame; ++frame) functions.Leave();
  };
  for (uint32_t stack = 0, next = tree[0].first_child; stack != 0 || next != 0;) {
    if (next != 0) {
      enter(stack = next);
      next = tree[stack].first_child;
    } else {
      leave(stack);
      next = tree[stack].next_sibling;
      stack = stacks.CallerOf(stack);
    }
  }
}

// A place with ticks, under a key that orders an entry's places: an address, or a file and line.
struct Row {
  uint32_t entry = 0;
  uint64_t key = 0;
  const TickCounts* ticks = nullptr;
};

// `add_place(entry, key)` adds a place to an entry's list, and returns its ticks.
template <typename Table, typename AddPlace>
void WriteRows(std::vector<Row> rows, bool brief, Table& table, AddPlace add_place) {
  std::erase_if(rows, [](const Row& row) { return row.ticks->inclusive.count == 0; });
  for (const Row& row : rows) row.ticks->AddTo(*table[row.entry].mutable_ticks());
  if (brief) return;
  const auto identity = [](const Row& row) { return std::pair(row.entry, row.key); };
  std::ranges::sort(rows, {}, identity);
  v1::Ticks* place = nullptr;
  for (size_t i = 0; i < rows.size(); ++i) {
    auto& entry = table[rows[i].entry];
    if (i == 0 || identity(rows[i - 1]) != identity(rows[i])) place = add_place(entry, rows[i].key);
    rows[i].ticks->AddTo(*place);
  }
}

void WriteAddresses(const Counter& counter, v1::Profile& profile) {
  std::vector<Row> rows;
  for (const v1::Location& location : profile.locations()) {
    rows.push_back({location.code(), location.address(), &counter.At(rows.size())});
  }
  WriteRows(std::move(rows), IsBrief(profile), *profile.mutable_codes(),
            [](v1::Code& code, uint64_t key) {
              v1::AddressTicks& address = *code.add_addresses();
              address.set_address(key);
              return address.mutable_ticks();
            });
}

void WriteLines(const Counter& counter, v1::Profile& profile) {
  std::vector<Row> rows;
  for (const v1::Location& location : profile.locations()) {
    for (const v1::SourceFrame& frame : location.frames()) {
      const uint64_t key = uint64_t{frame.file()} << 32 | frame.line();
      rows.push_back({frame.function(), key, &counter.At(rows.size())});
    }
  }
  WriteRows(std::move(rows), IsBrief(profile), *profile.mutable_functions(),
            [](v1::Function& owner, uint64_t key) {
              v1::LineTicks& line = *owner.add_lines();
              line.set_file(key >> 32);
              line.set_line(static_cast<uint32_t>(key));
              return line.mutable_ticks();
            });
}

void WriteRegionsOfFunctions(v1::Profile& profile) {
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  for (const v1::Code& code : profile.codes()) pairs.emplace_back(code.function(), pairs.size());
  for (const v1::Location& location : profile.locations()) {
    for (const auto& frame : location.frames()) {
      pairs.emplace_back(frame.function(), location.code());
    }
  }
  std::ranges::sort(pairs);
  pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
  for (const auto& [function, code] : pairs) profile.mutable_functions(function)->add_codes(code);
}

}  // namespace

void CountTicks(const ShownStacks& stacks, v1::Profile& profile) {
  const bool brief = IsBrief(profile);
  Counter codes(profile.codes_size(), profile.locations_size(), brief);
  Counter functions(profile.functions_size(), stacks.frame_functions().size(), brief);
  const auto tick_tag = [&](uint32_t tag, const TickCounts& ticks) {
    ticks.AddTo(*profile.mutable_codes(stacks.CodeOfTag(tag))->mutable_ticks());
    ticks.AddTo(*profile.mutable_functions(stacks.FunctionOfTag(tag))->mutable_ticks());
  };
  for (const ShownStacks::Group& group : stacks.groups()) {
    if (group.truncated) tick_tag(Tags::kTruncated, {.inclusive = group.tally});
    if (group.exit_frame) {
      tick_tag(*group.exit_frame, {.exclusive = group.tally, .inclusive = group.tally});
    } else {
      codes.TickLeaf(stacks.LocationOf(group.stack), group.tally);
      functions.TickLeaf(stacks.SiteOf(group.stack).first_frame, group.tally);
    }
  }
  WalkStacks(stacks, codes, functions);
  WriteAddresses(codes, profile);
  WriteLines(functions, profile);
  codes.WriteCalls(*profile.mutable_codes());
  functions.WriteCalls(*profile.mutable_functions());
  WriteRegionsOfFunctions(profile);
}

}  // namespace profd
