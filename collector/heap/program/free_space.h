#pragma once

#include <optional>
#include <vector>

#include "base/address.h"
#include "collector/proc/maps.h"

namespace profd {

// The addresses at which a mapping is in nobody's way: not mapped, and not where the stack or the
// program break can grow.
class FreeSpace {
 public:
  FreeSpace(const std::vector<MapsEntry>& maps, AddressRange room_for_break, uint64_t stack_limit);

  bool Contains(AddressRange range) const;
  void Take(AddressRange range);

  // The page closest to `address`.
  std::optional<VirtualAddress> NearestPage(VirtualAddress address) const;
  // A place for `size` bytes where the kernel puts no mapping of its own accord. `random` picks it.
  std::optional<VirtualAddress> QuietPlace(uint64_t size, uint64_t random) const;

 private:
  // In order.
  std::vector<AddressRange> ranges_;
  VirtualAddress above_libraries_ = 0;
};

}  // namespace profd
