#include "profile/store/sample_store.h"

#include <algorithm>

namespace profd {
namespace {

// Each segment stores its stacks again, so larger ones hold more. Smaller ones age out more
// smoothly, and keep the writer's index in the cache.
constexpr size_t kLargestSegment = size_t{2} << 20;
constexpr size_t kFewestSegments = 16;
// What is left of neighbouring segments is joined, up to this part of a full one.
constexpr size_t kRemnantsPerSegment = 4;

void Widen(TimeRange& range, TimeRange more) {
  range = {std::min(range.from, more.from), std::max(range.until, more.until)};
}

}  // namespace

SampleStore::Part& SampleStore::OpenParts::Of(GroupKey group, MonoTime now) {
  if (parts_.empty() || parts_[latest_].group != group) {
    latest_ = index_.try_emplace(group, parts_.size()).first->second;
    if (latest_ == parts_.size()) parts_.push_back({.group = group, .span = {now, now}});
  }
  return parts_[latest_];
}

void SampleStore::OpenParts::ChargeLatest(size_t bytes) {
  parts_[latest_].charged_bytes += bytes;
  charged_bytes_ += bytes;
}

size_t SampleStore::segment_bytes() const {
  return std::min(capacity_bytes_ / kFewestSegments, kLargestSegment);
}

void SampleStore::Add(const NewSample& sample) {
  if (!open_.all().empty() && writer_.bytes() + open_.charged_bytes() >= segment_bytes()) Seal();
  const size_t bytes_before = writer_.bytes();
  writer_.Add(sample);
  latest_ = writer_.segment().samples.back().time;
  Part& part = open_.Of(sample.context.group, latest_);
  Widen(part.span, {latest_, latest_ + Duration(1)});
  if (sample.span) Widen(part.span, *sample.span);
  ++part.samples;
  part.bytes += writer_.bytes() - bytes_before;
  Fit();
}

void SampleStore::Charge(size_t bytes) { open_.ChargeLatest(bytes); }

void SampleStore::SetCapacity(size_t capacity_bytes) {
  capacity_bytes_ = capacity_bytes;
  Fit();
}

SampleStore::Sealed SampleStore::SealedFrom(const SegmentWriter& writer, std::vector<Part> parts) {
  size_t bytes = writer.bytes() + parts.size() * sizeof(Part);
  for (const Part& part : parts) bytes += part.charged_bytes;
  // A copy has no spare room, and leaves the writer its memory.
  return {std::make_shared<const Segment>(writer.segment()), std::move(parts), bytes};
}

void SampleStore::Seal() {
  Replace(sealed_.size(), 0, SealedFrom(writer_, open_.all()));
  writer_.Reset();
  open_ = {};
}

void SampleStore::Replace(size_t first, size_t count, Sealed replacement) {
  const auto start = sealed_.begin() + first;
  for (const Sealed& old : std::span(start, count)) {
    sealed_bytes_ -= old.bytes;
    for (const Part& part : old.parts) {
      sealed_samples_ -= part.samples;
      uint64_t& left = sealed_samples_by_group_[part.group];
      left -= part.samples;
      if (left == 0) sealed_samples_by_group_.erase(part.group);
    }
  }
  const auto gap = sealed_.erase(start, start + count);
  if (replacement.parts.empty()) return;
  sealed_bytes_ += replacement.bytes;
  for (const Part& part : replacement.parts) {
    sealed_samples_ += part.samples;
    sealed_samples_by_group_[part.group] += part.samples;
  }
  sealed_.insert(gap, std::move(replacement));
}

void SampleStore::Fit() {
  while (bytes() > capacity_bytes_ && !sealed_.empty()) {
    const auto [index, victims] = ChooseVictims();
    Evict(index, victims);
    MergeIfSmall(index);
    if (index > 0) MergeIfSmall(index - 1);
  }
}

std::pair<size_t, absl::flat_hash_set<GroupKey>> SampleStore::ChooseVictims() const {
  struct Holding {
    size_t oldest_segment;
    double age;
    size_t bytes = 0;

    double score() const { return age * static_cast<double>(bytes); }
  };
  absl::flat_hash_map<GroupKey, Holding> holdings;
  for (size_t i = 0; i < sealed_.size(); ++i) {
    for (const Part& part : sealed_[i].parts) {
      // A target stamps its allocations itself, so the latest sample need not be the youngest.
      const Holding first{
          i, static_cast<double>(std::max(latest_ - part.span.from, Duration(1)).count())};
      holdings.try_emplace(part.group, first).first->second.bytes +=
          part.bytes + part.charged_bytes;
    }
  }
  const Holding top = std::ranges::max_element(holdings, {}, [](const auto& it) {
                        return it.second.score();
                      })->second;
  // Thinning costs as much for one group as for many, so those that would be next go too.
  absl::flat_hash_set<GroupKey> victims;
  for (const auto& [group, holding] : holdings) {
    if (holding.oldest_segment == top.oldest_segment && 2 * holding.score() >= top.score()) {
      victims.insert(group);
    }
  }
  return {top.oldest_segment, std::move(victims)};
}

void SampleStore::Evict(size_t index, const absl::flat_hash_set<GroupKey>& victims) {
  std::vector<Part> kept;
  for (const Part& part : sealed_[index].parts) {
    if (!victims.contains(part.group)) {
      kept.push_back(part);
      continue;
    }
    History& history = histories_[part.group];
    history = {std::max(history.complete_since, part.span.until), history.aged_out + part.samples};
    aged_out_ += part.samples;
  }
  SegmentWriter rest;
  if (!kept.empty()) {
    rest.Copy(*sealed_[index].segment, [&](GroupKey group) { return !victims.contains(group); });
  }
  Replace(index, 1, SealedFrom(rest, std::move(kept)));
}

// A quiet group would otherwise store its few stacks again in each of a great many segments.
void SampleStore::MergeIfSmall(size_t first) {
  if (first + 1 >= sealed_.size() ||
      sealed_[first].bytes + sealed_[first + 1].bytes > segment_bytes() / kRemnantsPerSegment) {
    return;
  }
  SegmentWriter both;
  OpenParts parts;
  for (const Sealed& sealed : std::span(sealed_).subspan(first, 2)) {
    both.Copy(*sealed.segment, [](GroupKey) { return true; });
    for (const Part& part : sealed.parts) {
      Part& sum = parts.Of(part.group, part.span.from);
      Widen(sum.span, part.span);
      sum.samples += part.samples;
      // Its stacks are most likely the same in both.
      const size_t sample_bytes = sum.samples * sizeof(StoredSample);
      sum.bytes = std::max({sum.bytes, part.bytes, sample_bytes});
      sum.charged_bytes += part.charged_bytes;
    }
  }
  Replace(first, 2, SealedFrom(both, parts.all()));
}

Snapshot SampleStore::TakeSnapshot(TimeRange window) const {
  const auto overlaps = [&](const Part& part) { return part.span.Overlaps(window); };
  Snapshot snapshot;
  for (const Sealed& sealed : sealed_) {
    if (std::ranges::any_of(sealed.parts, overlaps)) snapshot.push_back(sealed.segment);
  }
  if (std::ranges::any_of(open_.all(), overlaps)) {
    snapshot.push_back(std::make_shared<const Segment>(writer_.segment()));
  }
  return snapshot;
}

SampleStore::History SampleStore::HistoryOf(GroupKey group) const {
  const auto known = histories_.find(group);
  return known != histories_.end() ? known->second : History{cleared_at_};
}

bool SampleStore::Holds(GroupKey group) const {
  return open_.Has(group) || sealed_samples_by_group_.contains(group);
}

void SampleStore::KeepHistories(const absl::flat_hash_set<GroupKey>& known) {
  absl::erase_if(histories_, [&](const auto& it) { return !known.contains(it.first); });
}

void SampleStore::Clear(MonoTime now) {
  *this = SampleStore(capacity_bytes_);
  cleared_at_ = now;
}

}  // namespace profd
