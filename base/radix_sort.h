#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

namespace profd {

// Sorts by an unsigned key, faster than std::sort does.
template <typename Item, typename Key>
void RadixSort(std::vector<Item>& items, Key key) {
  // Below this the counting takes longer, and above it the second copy would take too much memory.
  constexpr size_t kFewest = 512;
  constexpr size_t kMost = size_t{1} << 19;
  if (items.size() < kFewest || items.size() > kMost) {
    std::ranges::sort(items, {}, key);
    return;
  }
  constexpr int kDigitBits = 11;
  constexpr uint64_t kDigitMask = (1 << kDigitBits) - 1;
  uint64_t varying = 0;
  for (const Item& item : items) varying |= std::invoke(key, item) ^ std::invoke(key, items[0]);
  std::vector<Item> sorted(items.size());
  for (int shift = 0; shift < 64; shift += kDigitBits) {
    if ((varying >> shift & kDigitMask) == 0) continue;
    const auto digit = [&](const Item& item) {
      return uint64_t{std::invoke(key, item)} >> shift & kDigitMask;
    };
    std::array<size_t, kDigitMask + 1> starts{};
    for (const Item& item : items) ++starts[digit(item)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    for (const Item& item : items) sorted[starts[digit(item)]++] = item;
    items.swap(sorted);
  }
}

}  // namespace profd
