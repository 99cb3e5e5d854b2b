#pragma once

#include <array>
#include <string>

#include "base/status.h"
#include "proto/profile.pb.h"

// The kinds of profile. Views and formats go by this table, so a new kind is one more row in it.
namespace profd {
namespace v1 {
class FetchRequest;
}

// What a sample's weight counts. Bytes and counts are in the columns of Samples with those names.
enum class WeightUnit { kNanoseconds, kBytes, kCount };

struct KindTraits {
  // As --kind and the parameter `kind` spell it, and what --help says that it measures.
  const char* flag = nullptr;
  const char* measures = nullptr;
  WeightUnit unit = WeightUnit::kNanoseconds;
  // The name of its sample type, and the title of its reports. Both are null if it takes an event.
  const char* type = nullptr;
  const char* title = nullptr;
  // The same for --alloc=live. Only a kind that hooks malloc and free has that view.
  const char* live_type = nullptr;
  const char* live_title = nullptr;
  // Its button on the daemon's front page, if it has one.
  const char* button = nullptr;
  const char* button_help = nullptr;
  // Samples have durations, and contexts have states.
  bool has_waits = false;
  // Samples have numbers of objects, and the header has `allocations`. A request may name a view.
  bool is_allocation = false;
  // Contexts have classes, and a request may select some.
  bool has_classes = false;

  constexpr bool tracks_heap() const { return live_type != nullptr; }
  // Whether a request must name a perf event, which then names the sample type.
  constexpr bool takes_event() const { return type == nullptr; }
};

// By v1::Kind. The first is the default.
inline constexpr auto kKindTraits = std::to_array<KindTraits>({
    {.flag = "cpu",
     .measures = "time on a CPU (default)",
     .type = "cpu",
     .title = "CPU profile",
     .button = "CPU",
     .button_help = "Where running threads spend their time."},
    {.flag = "native-alloc",
     .measures = "memory from malloc",
     .unit = WeightUnit::kBytes,
     .type = "alloc_space",
     .title = "Heap allocations",
     .live_type = "inuse_space",
     .live_title = "Live heap",
     .button = "Live heap",
     .button_help = "Who holds memory from malloc, once profctl has turned tracking on.",
     .is_allocation = true},
    {.flag = "class-alloc",
     .measures = "a runtime's objects",
     .unit = WeightUnit::kBytes,
     .type = "alloc_space",
     .title = "Object allocations",
     .button = "Objects",
     .button_help = "What a runtime allocates, by class.",
     .is_allocation = true,
     .has_classes = true},
    {.flag = "wall",
     .measures = "all time, running or not",
     .type = "wall",
     .title = "Wall-clock profile",
     .button = "Wall clock",
     .button_help = "All of each thread's time, running or not.",
     .has_waits = true},
    {.flag = "off-cpu",
     .measures = "time spent waiting",
     .type = "off_cpu",
     .title = "Off-CPU profile",
     .button = "Off CPU",
     .button_help = "Where threads wait.",
     .has_waits = true},
    {.flag = "event", .measures = "the event that --event names", .unit = WeightUnit::kCount},
});
static_assert(kKindTraits.size() == v1::Kind_ARRAYSIZE);

inline constexpr auto kKindNames = [] {
  std::array<const char*, kKindTraits.size()> names{};
  for (size_t kind = 0; kind < names.size(); ++kind) names[kind] = kKindTraits[kind].flag;
  return names;
}();

// As --alloc spells them, by v1::Allocations::View.
inline constexpr auto kViewNames = std::to_array({"live", "total"});
static_assert(kViewNames.size() == v1::Allocations::View_ARRAYSIZE);

// As --event and perf spell them.
inline constexpr auto kEventNames = std::to_array(
    {"page-faults", "context-switches", "cycles", "instructions", "cache-misses", "branch-misses"});

// An unknown kind, which validation refuses, gets the default's.
inline const KindTraits& TraitsOf(v1::Kind kind) {
  return kKindTraits[static_cast<size_t>(kind) < kKindTraits.size() ? kind : v1::KIND_CPU];
}

inline WeightUnit UnitOf(const v1::Header& header) { return TraitsOf(header.kind()).unit; }
inline bool IsTime(const v1::Header& header) { return UnitOf(header) == WeightUnit::kNanoseconds; }
inline bool IsAllocation(const v1::Header& header) { return TraitsOf(header.kind()).is_allocation; }
inline bool HasClasses(v1::Kind kind) { return TraitsOf(kind).has_classes; }
inline bool HasWaits(v1::Kind kind) { return TraitsOf(kind).has_waits; }
inline bool HasWaits(const v1::Header& header) { return HasWaits(header.kind()); }
// Whether each sample weighs its context's period.
inline bool IsPeriodic(const v1::Header& header) { return IsTime(header) && !HasWaits(header); }
inline bool IsLiveHeap(v1::Kind kind, v1::Allocations::View view) {
  return TraitsOf(kind).tracks_heap() && view == v1::Allocations::LIVE;
}

// The header's own, or the one that its kind and view imply if it was saved without one.
v1::SampleType SampleTypeOf(const v1::Header& header);

// Whether the unit is the kind's, and the name is a short word that is safe to print.
bool HasValidSampleType(const v1::Header& header);

// "CPU profile", "Live heap", "page-faults profile".
std::string TitleOf(const v1::Header& header);

// The flags that fetch such a profile. Two profiles measure the same thing if these are equal.
std::string KindFlags(v1::Kind kind, v1::Allocations::View view, const std::string& event);
std::string KindFlags(const v1::Header& header);

// INVALID_ARGUMENT if the request has a field that its kind has no use for, or lacks one that it
// needs. UNIMPLEMENTED if its kind or view is of a later version.
absl::Status CheckFitsKind(const v1::FetchRequest& request);

}  // namespace profd
