#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "base/address.h"

namespace profd {

// Maps addresses to values. It is built once, from ranges that may overlap: the one that starts
// first keeps what they share, and among equals the one that was listed first.
template <typename T>
class RangeMap {
 public:
  struct Entry {
    AddressRange range;
    [[no_unique_address]] T value;
  };

  RangeMap() = default;
  explicit RangeMap(const std::vector<Entry>& entries) {
    std::vector<std::pair<uint64_t, const Entry*>> order;
    order.reserve(entries.size());
    for (const Entry& entry : entries) order.emplace_back(entry.range.start, &entry);
    if (!std::is_sorted(order.begin(), order.end())) std::sort(order.begin(), order.end());
    entries_.reserve(entries.size());
    for (const auto& [start, entry] : order) {
      const uint64_t taken_until = entries_.empty() ? 0 : entries_.back().range.end;
      const AddressRange rest{std::max(start, taken_until), entry->range.end};
      if (!rest.empty()) entries_.push_back({rest, entry->value});
    }
  }

  // Null if no range holds the address.
  const Entry* Find(uint64_t address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {},
                                                [](const Entry& it) { return it.range.start; });
    return after != entries_.begin() && address < after[-1].range.end ? &after[-1] : nullptr;
  }

 private:
  std::vector<Entry> entries_;
};

using RangeSet = RangeMap<std::monostate>;

}  // namespace profd
