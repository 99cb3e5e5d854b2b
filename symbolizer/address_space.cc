#include "symbolizer/address_space.h"

#include <algorithm>

namespace profd {
namespace {

uint64_t OffsetBias(const Mapping& mapping) { return mapping.range.start - mapping.file_offset; }

bool HoldsTheSame(const Mapping& a, const Mapping& b) {
  return a.path == b.path && a.module == b.module && a.unreadable == b.unreadable &&
         (a.path.empty() || OffsetBias(a) == OffsetBias(b));
}

}  // namespace

void AddressSpace::Map(Mapping mapping, MonoTime when) {
  const AddressRange range = mapping.range;
  if (range.empty()) return;
  const auto shared = std::make_shared<const Mapping>(std::move(mapping));
  std::vector<Piece> added;
  const auto add = [&](Piece piece, AddressRange part) {
    piece.range = part;
    if (!part.empty()) added.push_back(std::move(piece));
  };
  const Piece fresh{.mapping = shared, .lifetime = {.from = when}};

  VirtualAddress uncovered = range.start;
  auto next = live_.upper_bound(range.start);
  while (next != live_.end() && next->second.range.start < range.end) {
    const Piece old = next->second;
    if (HoldsTheSame(*old.mapping, *shared)) {
      add(fresh, {uncovered, old.range.start});
      uncovered = old.range.end;
      ++next;
      continue;
    }
    add(old, {old.range.start, range.start});
    add(old, {range.end, old.range.end});
    Piece replaced = old;
    replaced.range = {std::max(old.range.start, range.start), std::min(old.range.end, range.end)};
    Retire(std::move(replaced), when);
    next = live_.erase(next);
  }
  add(fresh, {uncovered, range.end});
  for (Piece& piece : added) live_.emplace(piece.range.end, std::move(piece));
}

void AddressSpace::UnmapAll(MonoTime when) {
  for (auto& [end, piece] : live_) Retire(std::move(piece), when);
  live_.clear();
}

void AddressSpace::Retire(Piece piece, MonoTime when) {
  piece.lifetime.until = when;
  if (piece.sampled) dead_.push_back(std::move(piece));
}

AddressSpace AddressSpace::Inherit() const {
  AddressSpace child;
  child.live_ = live_;
  for (auto& [end, piece] : child.live_) piece.sampled = false;
  return child;
}

void AddressSpace::ForgetBefore(MonoTime time) {
  std::erase_if(dead_, [&](const Piece& piece) { return piece.lifetime.until <= time; });
}

std::optional<CodeSpan> AddressSpace::SpanAt(VirtualAddress address) {
  const auto found = live_.upper_bound(address);
  if (found == live_.end() || !found->second.range.Contains(address)) return std::nullopt;
  found->second.sampled = true;
  const Mapping& mapping = *found->second.mapping;
  return CodeSpan{.range = found->second.range,
                  .table = mapping.module != nullptr ? &mapping.module->unwind_table() : nullptr,
                  .address_bias = mapping.address_bias,
                  .offset_bias = OffsetBias(mapping),
                  .opaque = mapping.unreadable};
}

const AddressSpace::Piece* AddressSpace::PieceAt(VirtualAddress address, MonoTime time) const {
  const auto holds = [&](const Piece& piece) {
    return piece.range.Contains(address) && piece.lifetime.Contains(time);
  };
  const auto live = live_.upper_bound(address);
  if (live != live_.end() && holds(live->second)) return &live->second;
  const auto not_gone = std::ranges::partition_point(
      dead_, [&](const Piece& piece) { return piece.lifetime.until <= time; });
  const auto dead = std::find_if(not_gone, dead_.end(), holds);
  return dead == dead_.end() ? nullptr : &*dead;
}

std::vector<std::shared_ptr<Module>> AddressSpace::SampledModules() const {
  std::vector<std::shared_ptr<Module>> modules;
  const auto add = [&](const Piece& piece) {
    if (piece.sampled && piece.mapping->module != nullptr) modules.push_back(piece.mapping->module);
  };
  for (const auto& [end, piece] : live_) add(piece);
  for (const Piece& piece : dead_) add(piece);
  std::ranges::sort(modules);
  modules.erase(std::unique(modules.begin(), modules.end()), modules.end());
  return modules;
}

}  // namespace profd
