#include "profile/view/view.h"

#include <algorithm>
#include <array>
#include <future>
#include <map>

#include "profile/query/filter.h"
#include "profile/tags.h"
#include "profile/validate.h"
#include "profile/view/compact.h"
#include "profile/view/paths.h"
#include "profile/view/shown_stacks.h"
#include "profile/view/ticks.h"
#include "profile/view/trie_builder.h"
#include "profile/weight.h"

namespace profd {
namespace {

// The field of the profile that holds each kind of trie.
constexpr auto kTries = std::to_array<std::pair<v1::Shape::TrieKind, int>>({
    {v1::Shape::INCLUSIVE_FUNCTION, v1::Profile::kInclusiveFunctionTrieFieldNumber},
    {v1::Shape::INCLUSIVE_CODE, v1::Profile::kInclusiveCodeTrieFieldNumber},
    {v1::Shape::EXCLUSIVE_FUNCTION, v1::Profile::kExclusiveFunctionTrieFieldNumber},
    {v1::Shape::EXCLUSIVE_CODE, v1::Profile::kExclusiveCodeTrieFieldNumber},
});

// A base may still have the type of the kind or the view that it was narrowed from.
void SetSampleType(v1::Header& header) {
  if (!TraitsOf(header.kind()).takes_event()) header.clear_sample_type();
  v1::SampleType type = SampleTypeOf(header);
  *header.mutable_sample_type() = std::move(type);
}

void CountInHeader(v1::Profile& profile) {
  v1::Header& header = *profile.mutable_header();
  Tally total;
  std::map<v1::WalkEnd, uint64_t> walk_ends;
  for (int i = 0; i < profile.samples().walk_end_size(); ++i) {
    total += {1, SampleWeight(profile, i)};
    ++walk_ends[profile.samples().walk_end(i)];
  }
  header.set_sample_count(total.count);
  header.set_total_weight(total.weight);
  header.set_continued_stacks(std::ranges::count(profile.samples().continued(), true));
  header.clear_walk_ends();
  for (const auto& [reason, samples] : walk_ends) {
    v1::WalkEndCount& count = *header.add_walk_ends();
    count.set_reason(reason);
    count.set_samples(samples);
  }
  if (!profile.contexts().empty() && IsTime(header)) {
    header.set_period_ns(
        std::ranges::min_element(profile.contexts(), {}, &v1::Context::period_ns)->period_ns());
  }
  header.set_dead_code_count(std::ranges::count_if(profile.codes(), &v1::Code::dead));
  header.set_live_code_count(profile.codes_size() - header.dead_code_count());
}

// Cuts each sample that has a duration to the filter's window, in whole microseconds. Afterwards
// its time is in the window only if some of it is.
void CutToWindow(const v1::Filter& filter, v1::Samples& samples) {
  constexpr uint64_t kMicro = 1000;
  const uint64_t first = filter.from_ns() / kMicro;
  const uint64_t last = filter.has_to_ns() ? filter.to_ns() / kMicro : UINT64_MAX;
  for (int i = 0; i < samples.duration_ns_size(); ++i) {
    const uint64_t start = samples.time_ns(i) / kMicro;
    const uint64_t end = start + samples.duration_ns(i) / kMicro;
    if (start >= last) {
      samples.set_time_ns(i, std::max(samples.time_ns(i), filter.to_ns()));
    } else if (end > first && last > first) {
      samples.set_time_ns(i, std::max(samples.time_ns(i), filter.from_ns()));
      samples.set_duration_ns(i, (std::min(end, last) - std::max(start, first)) * kMicro);
    }
  }
}

void DropInlinedFrames(v1::Profile& profile) {
  for (v1::Location& location : *profile.mutable_locations()) {
    location.mutable_frames()->DeleteSubrange(0, location.frames_size() - 1);
  }
}

void AddTrie(int number, std::vector<std::string> pieces, TrieForm form, v1::Profile& profile) {
  const google::protobuf::Reflection& reflection = *v1::Profile::GetReflection();
  const auto* field = v1::Profile::GetDescriptor()->FindFieldByNumber(number);
  for (std::string& piece : pieces) {
    if (form == TrieForm::kColumns) {
      reflection.MutableMessage(&profile, field)->MergeFromString(std::exchange(piece, {}));
    } else {
      *reflection.MutableUnknownFields(&profile)->AddLengthDelimited(number) = std::move(piece);
    }
  }
}

// The exclusive tries are by far the largest, so in a large profile they get threads of their own.
absl::Status BuildTicksAndTries(const ShownStacks& stacks, TrieForm form, v1::Profile& profile) {
  constexpr uint32_t kManyStacks = 100'000;
  const v1::Shape& shape = profile.header().shape();
  std::array<std::vector<std::string>, kTries.size()> pieces;
  std::vector<std::future<absl::Status>> tries;
  for (size_t i = 0; i < kTries.size(); ++i) {
    const v1::Shape::TrieKind kind = kTries[i].first;
    if (!shape.tries().empty() && std::ranges::count(shape.tries(), kind) == 0) continue;
    const bool may_fork = !IsInclusive(kind) && stacks.size() > kManyStacks;
    tries.push_back(std::async(
        may_fork ? std::launch::async | std::launch::deferred : std::launch::deferred,
        [&, kind, i] {
          return BuildTrie(profile, stacks, kind,
                           [&](std::string piece) { pieces[i].push_back(std::move(piece)); });
        }));
  }
  // This writes only into the tables' entries, which no trie reads.
  if (shape.detail() != v1::Shape::TRIES_ONLY) CountTicks(stacks, profile);
  for (std::future<absl::Status>& trie : tries) RETURN_IF_ERROR(trie.get());
  for (size_t i = 0; i < kTries.size(); ++i)
    AddTrie(kTries[i].second, std::move(pieces[i]), form, profile);
  return {};
}

}  // namespace

absl::StatusOr<v1::Profile> BuildView(v1::Profile base, const v1::Filter& filter,
                                      const v1::Shape& shape, TrieForm form) {
  v1::Profile profile = std::move(base);
  RETURN_IF_ERROR(ValidateShape(shape));
  RETURN_IF_ERROR(ValidateBase(profile));
  SetSampleType(*profile.mutable_header());
  CutToWindow(filter, *profile.mutable_samples());
  RETURN_IF_ERROR(ApplyFilter(filter, profile));
  *profile.mutable_header()->mutable_shape() = shape;
  if (shape.no_inline()) DropInlinedFrames(profile);
  Compact(profile);
  CountInHeader(profile);
  Tags(profile).AppendToTables(profile);

  const ShownStacks stacks(profile);
  RETURN_IF_ERROR(BuildTicksAndTries(stacks, form, profile));
  if (shape.detail() == v1::Shape::TRIES_ONLY) {
    profile.clear_locations();
    profile.clear_stacks();
    profile.clear_samples();
  }
  return profile;
}

}  // namespace profd
