#pragma once

#include <cstdint>
#include <utility>

#include "base/address.h"

namespace profd {

// One frame of a stored stack, in 8 bytes. It gets its name only at a fetch.
class StoredFrame {
 public:
  enum class Kind : uint8_t {
    // Stands in for a whole stack.
    kMarker,
    // An address in the process, in a file's code or in generated code.
    kUser,
    // A function that has no machine code of its own. Its runtime gave the id and the offset.
    kManaged,
    kKernelAddress,
    // The kernel gives the frames of a blocked thread by name. This has the number of one.
    kKernelName,
  };

  enum class Marker : uint8_t {
    kNoUserStack,
    // For the weight of samples that were dropped.
    kDropped,
    // For time that was measured while no stack was seen.
    kUnsampled,
  };

  // A process can jump to any address, and must not learn by that what the kernel has there.
  static constexpr bool IsUserAddress(VirtualAddress pc) {
    return pc >= kFirstAddress && pc < kPlumbingBit;
  }
  static constexpr bool IsKernelAddress(VirtualAddress pc) { return pc >= kFirstKernelAddress; }

  StoredFrame() = default;
  // NOLINTBEGIN(google-explicit-constructor): stacks are copied from lists of addresses.
  constexpr StoredFrame(VirtualAddress address) : bits_(address) {}
  constexpr StoredFrame(Marker marker) : bits_(static_cast<uint64_t>(marker)) {}
  // NOLINTEND(google-explicit-constructor)
  static constexpr StoredFrame Managed(uint32_t id, uint32_t offset) {
    return kManagedBit | uint64_t{offset & kMaxOffset} << 32 | id;
  }
  // An interpreter's own frame, in a stack that also has the managed frames that it was running.
  static constexpr StoredFrame Plumbing(VirtualAddress address) { return kPlumbingBit | address; }
  static constexpr StoredFrame KernelName(uint32_t number) { return kKernelBits | number; }

  constexpr Kind kind() const {
    if (bits_ < kManagedBit) return bits_ < kFirstAddress ? Kind::kMarker : Kind::kUser;
    if (bits_ < kKernelBits) return Kind::kManaged;
    return bits_ < kFirstKernelAddress ? Kind::kKernelName : Kind::kKernelAddress;
  }
  constexpr bool is_in_kernel() const { return bits_ >= kKernelBits; }

  // For a frame of the kind kUser.
  constexpr VirtualAddress address() const { return bits_ & ~kPlumbingBit; }
  constexpr bool is_plumbing() const { return (bits_ & ~(kPlumbingBit - 1)) == kPlumbingBit; }

  // Its top two bits are never 1 and 0.
  constexpr uint64_t bits() const { return bits_; }
  // For a managed frame, and the first for a kernel name too.
  constexpr uint32_t id() const { return static_cast<uint32_t>(bits_); }
  constexpr uint32_t offset() const { return bits_ >> 32 & kMaxOffset; }

  auto operator<=>(const StoredFrame&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, StoredFrame frame) {
    return Hash::combine(std::move(hash), frame.bits_);
  }

 private:
  static constexpr uint32_t kMaxOffset = (1U << 30) - 1;
  static constexpr uint64_t kFirstAddress = 4096;
  static constexpr uint64_t kPlumbingBit = uint64_t{1} << 61;
  static constexpr uint64_t kManagedBit = uint64_t{1} << 62;
  static constexpr uint64_t kKernelBits = uint64_t{3} << 62;
  // No kernel is mapped below this.
  static constexpr uint64_t kFirstKernelAddress = kKernelBits | uint64_t{1} << 32;

  uint64_t bits_ = 0;
};
static_assert(sizeof(StoredFrame) == 8);

}  // namespace profd
