#include "profile/sample_type.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "profile/near_matches.h"
#include "proto/service.pb.h"

namespace profd {
namespace {

// By WeightUnit.
constexpr auto kUnitNames = std::to_array({"nanoseconds", "bytes", "count"});

const char* UnitNameOf(const v1::Header& header) {
  return kUnitNames[static_cast<size_t>(UnitOf(header))];
}

absl::Status TooNew(const char* what, int value) {
  return absl::UnimplementedError(
      absl::StrCat("this daemon has no ", what, " ", value, ". Upgrade it"));
}

absl::Status CheckEvent(const KindTraits& kind, const std::string& event) {
  if (!kind.takes_event()) {
    if (event.empty()) return {};
    return absl::InvalidArgumentError("event is for perf events. Set kind to KIND_EVENT");
  }
  if (std::ranges::count(kEventNames, event) > 0) return {};
  return absl::InvalidArgumentError(absl::StrCat(
      event.empty() ? "KIND_EVENT needs an event" : "this daemon has no event " + Quoted(event),
      ". Set event to ", Listed({kEventNames.begin(), kEventNames.end()}, " or ")));
}

}  // namespace

v1::SampleType SampleTypeOf(const v1::Header& header) {
  const KindTraits& kind = TraitsOf(header.kind());
  if (header.has_sample_type() || kind.takes_event()) return header.sample_type();
  v1::SampleType type;
  type.set_name(IsLiveHeap(header.kind(), header.allocations().view()) ? kind.live_type
                                                                       : kind.type);
  type.set_unit(UnitNameOf(header));
  return type;
}

bool HasValidSampleType(const v1::Header& header) {
  constexpr size_t kLongestName = 64;
  const v1::SampleType type = SampleTypeOf(header);
  return type.unit() == UnitNameOf(header) && !type.name().empty() &&
         type.name().size() <= kLongestName && std::ranges::all_of(type.name(), [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == ':' || c == '.';
         });
}

std::string TitleOf(const v1::Header& header) {
  const KindTraits& kind = TraitsOf(header.kind());
  if (kind.takes_event()) return header.sample_type().name() + " profile";
  return IsLiveHeap(header.kind(), header.allocations().view()) ? kind.live_title : kind.title;
}

std::string KindFlags(v1::Kind kind, v1::Allocations::View view, const std::string& event) {
  std::string flags = absl::StrCat("--kind=", TraitsOf(kind).flag);
  if (TraitsOf(kind).takes_event()) flags += " --event=" + event;
  if (!TraitsOf(kind).tracks_heap()) return flags;
  return flags + (view == v1::Allocations::LIVE ? " --alloc=live" : " --alloc=total");
}

std::string KindFlags(const v1::Header& header) {
  return KindFlags(header.kind(), header.allocations().view(), header.sample_type().name());
}

absl::Status CheckFitsKind(const v1::FetchRequest& request) {
  if (!v1::Kind_IsValid(request.kind())) return TooNew("kind", request.kind());
  if (!v1::Allocations::View_IsValid(request.alloc())) return TooNew("alloc view", request.alloc());
  const KindTraits& kind = TraitsOf(request.kind());
  if (request.alloc() != v1::Allocations::LIVE && !kind.is_allocation) {
    return absl::InvalidArgumentError("alloc is for allocations. Set kind to KIND_NATIVE_ALLOC");
  }
  if (!request.filter().classes().empty() && !kind.has_classes) {
    return absl::InvalidArgumentError(
        "filter.classes is for a runtime's objects. Set kind to KIND_CLASS_ALLOC");
  }
  return CheckEvent(kind, request.event());
}

}  // namespace profd
