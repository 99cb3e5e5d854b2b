#include "collector/heap/program/free_space.h"

#include <algorithm>

namespace profd {
namespace {

constexpr uint64_t kPage = 4096;
constexpr uint64_t kMebi = uint64_t{1} << 20;
constexpr uint64_t kGibi = uint64_t{1} << 30;
constexpr uint64_t kTebi = uint64_t{1} << 40;

// A null pointer with a large offset should still fault.
constexpr AddressRange kUserSpace{kMebi, 128 * kTebi - kPage};
constexpr AddressRange kFarFromAll{48 * kTebi, 64 * kTebi};
// A wider gap below the stack is that of the old layout, in which mappings go upwards.
constexpr uint64_t kWidestGap = 32 * kTebi;

}  // namespace

FreeSpace::FreeSpace(const std::vector<MapsEntry>& maps, AddressRange room_for_break,
                     uint64_t stack_limit) {
  VirtualAddress start = kUserSpace.start;
  for (const MapsEntry& entry : maps) {
    const AddressRange gap = Intersection({start, entry.range.start}, kUserSpace);
    if (!gap.empty()) ranges_.push_back(gap);
    start = std::max(start, entry.range.end);
  }
  Take({room_for_break.start & ~(kPage - 1), (room_for_break.end | (kPage - 1)) + 1});

  const auto stack = std::ranges::find(maps, "[stack]", &MapsEntry::path);
  if (stack == maps.end() || stack == maps.begin()) return;
  // The process may raise its limit, and the kernel has left it this much in any case.
  const uint64_t gap = stack->range.start - stack[-1].range.end;
  const uint64_t limit = std::clamp(stack_limit, 128 * kMebi, kWidestGap);
  const uint64_t room = std::min(gap, (limit + 2 * kMebi) & ~(kPage - 1));
  Take({stack->range.start - room, kUserSpace.end});
  if (gap < kWidestGap && gap - room > 8 * kGibi) above_libraries_ = stack[-1].range.end;
}

bool FreeSpace::Contains(AddressRange range) const {
  return !range.empty() && std::ranges::any_of(ranges_, [&](AddressRange free) {
    return free.start <= range.start && range.end <= free.end;
  });
}

void FreeSpace::Take(AddressRange range) {
  for (const AddressRange free : std::exchange(ranges_, {})) {
    const AddressRange below{free.start, std::min(free.end, range.start)};
    const AddressRange above{std::max(free.start, range.end), free.end};
    if (!below.empty()) ranges_.push_back(below);
    if (!above.empty()) ranges_.push_back(above);
  }
}

std::optional<VirtualAddress> FreeSpace::NearestPage(VirtualAddress address) const {
  const auto distance = [&](VirtualAddress page) {
    return std::max(page, address) - std::min(page, address);
  };
  std::optional<VirtualAddress> nearest;
  for (const AddressRange free : ranges_) {
    const VirtualAddress page = std::clamp(address & ~(kPage - 1), free.start, free.end - kPage);
    if (!nearest || distance(page) < distance(*nearest)) nearest = page;
  }
  return nearest;
}

// The kernel maps downwards from the libraries, and a processor is quicker to follow a jump whose
// ends are close.
std::optional<VirtualAddress> FreeSpace::QuietPlace(uint64_t size, uint64_t random) const {
  for (const AddressRange region :
       {AddressRange{above_libraries_, above_libraries_ == 0 ? 0 : above_libraries_ + kGibi},
        kFarFromAll}) {
    for (uint64_t attempt = 0; !region.empty() && attempt < 64; ++attempt) {
      const VirtualAddress start =
          (region.start + (random + attempt * size) % region.size()) & ~(kPage - 1);
      if (Contains({start, start + size})) return start;
    }
  }
  return std::nullopt;
}

}  // namespace profd
