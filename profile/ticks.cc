#include "profile/ticks.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>
#include <vector>

namespace profd {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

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

// Counts for one table. A place is where in an entry a frame was: an address of a region, or a
// line of a function. An entry's ticks are the sum of its places'.
class Counter {
 public:
  Counter(size_t entries, size_t places) : last_group_(entries, kNone), places_(places) {}

  // A group's frames follow, leaf first.
  void StartGroup(const Tally& tally, bool leaf_is_tag) {
    ++group_;
    tally_ = tally;
    leaf_is_tag_ = leaf_is_tag;
    callee_ = kNone;
  }

  // Counting waits mostly for memory, so a whole stack's reads are started before it.
  void PrefetchCall(uint32_t place) const {
    __builtin_prefetch(calls_.data() + places_[place].last_call);
  }

  void AddFrame(uint32_t entry, uint32_t place_index) {
    Place& place = places_[place_index];
    if (std::exchange(last_group_[entry], group_) != group_) place.ticks.inclusive += tally_;
    if (callee_ != kNone) {
      Call& call = CallFrom(entry, place);
      if (std::exchange(call.last_group, group_) != group_) call.tally += tally_;
    } else if (!leaf_is_tag_) {
      place.ticks.exclusive += tally_;
    }
    callee_ = entry;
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
    uint32_t last_group = kNone;
    Tally tally;
  };

  struct Place {
    TickCounts ticks;
    // Most places only ever call one entry, so this saves nearly every hash lookup.
    uint32_t last_callee = kNone;
    uint32_t last_call = 0;
  };

  static void Write(uint32_t index, const Tally& tally, v1::Edge& edge) {
    edge.set_index(index);
    edge.set_count(tally.count);
    edge.set_weight(tally.weight);
  }

  Call& CallFrom(uint32_t caller, Place& place) {
    if (std::exchange(place.last_callee, callee_) != callee_) {
      const auto [position, added] =
          call_positions_.try_emplace(uint64_t{caller} << 32 | callee_, calls_.size());
      if (added) calls_.push_back({.caller = caller, .callee = callee_});
      place.last_call = position->second;
    }
    return calls_[place.last_call];
  }

  // By entry. A group counts once, however often it recurses.
  std::vector<uint32_t> last_group_;
  std::vector<Place> places_;
  std::vector<Call> calls_;
  absl::flat_hash_map<uint64_t, uint32_t> call_positions_;

  uint32_t group_ = 0;
  Tally tally_;
  bool leaf_is_tag_ = false;
  uint32_t callee_ = kNone;
};

// A place with ticks, under a key that orders an entry's places: an address, or a file and line.
struct Row {
  uint32_t entry = 0;
  uint64_t key = 0;
  const TickCounts* ticks = nullptr;
};

// `add_place(entry, key)` adds a place to an entry's list, and returns its ticks.
template <typename Table, typename AddPlace>
void WriteRows(std::vector<Row> rows, Table& table, AddPlace add_place) {
  std::erase_if(rows, [](const Row& row) { return row.ticks->inclusive.count == 0; });
  const auto identity = [](const Row& row) { return std::pair(row.entry, row.key); };
  std::ranges::sort(rows, {}, identity);
  v1::Ticks* place = nullptr;
  for (size_t i = 0; i < rows.size(); ++i) {
    auto& entry = table[rows[i].entry];
    if (i == 0 || identity(rows[i - 1]) != identity(rows[i])) place = add_place(entry, rows[i].key);
    rows[i].ticks->AddTo(*place);
    rows[i].ticks->AddTo(*entry.mutable_ticks());
  }
}

void WriteAddresses(const Counter& counter, v1::Profile& profile) {
  std::vector<Row> rows;
  for (const v1::Location& location : profile.locations()) {
    rows.push_back({location.code(), location.address(), &counter.At(rows.size())});
  }
  WriteRows(std::move(rows), *profile.mutable_codes(), [](v1::Code& code, uint64_t key) {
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
  WriteRows(std::move(rows), *profile.mutable_functions(), [](v1::Function& owner, uint64_t key) {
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

void TickTag(Step tag, const TickCounts& ticks, v1::Profile& profile) {
  ticks.AddTo(*profile.mutable_functions(tag.index)->mutable_ticks());
  ticks.AddTo(*profile.mutable_codes(tag.code)->mutable_ticks());
}

}  // namespace

void CountTicks(std::span<const SampleGroup> groups, Paths& paths, v1::Profile& profile) {
  const std::span<const uint32_t> frame_functions = paths.frame_functions();
  Counter codes(profile.codes_size(), profile.locations_size());
  Counter functions(profile.functions_size(), frame_functions.size());
  for (const SampleGroup& group : groups) {
    const Paths::Shown shown = paths.Show(group.stack);
    if (shown.exit_frame) {
      TickTag(paths.TagStep(paths.ExitFrameOf(group), /*by_function=*/true),
              {.exclusive = group.tally, .inclusive = group.tally}, profile);
    }
    if (group.truncated) {
      TickTag(paths.TagStep(Tags::kTruncated, /*by_function=*/true), {.inclusive = group.tally},
              profile);
    }
    for (const uint32_t location : shown.locations) {
      codes.PrefetchCall(location);
      functions.PrefetchCall(paths.site(location).first_frame);
    }
    codes.StartGroup(group.tally, shown.exit_frame);
    functions.StartGroup(group.tally, shown.exit_frame);
    for (const uint32_t location : shown.locations) {
      const Paths::Site& site = paths.site(location);
      codes.AddFrame(site.code, location);
      for (uint32_t frame = site.first_frame; frame != site.end_frame; ++frame) {
        functions.AddFrame(frame_functions[frame], frame);
      }
    }
  }
  WriteAddresses(codes, profile);
  WriteLines(functions, profile);
  codes.WriteCalls(*profile.mutable_codes());
  functions.WriteCalls(*profile.mutable_functions());
  WriteRegionsOfFunctions(profile);
}

}  // namespace profd
