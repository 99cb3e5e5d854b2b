#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"

namespace profd {

// A stored frame of the kernel is its address, or a number that stands for a name. No address of a
// process has this bit.
inline constexpr VirtualAddress kKernelFrameBit = uint64_t{1} << 63;

inline bool IsKernelFrame(VirtualAddress frame) { return (frame & kKernelFrameBit) != 0; }

// A process can jump to any address, and must not learn by that what the kernel has there.
inline bool IsUserCode(VirtualAddress pc) { return pc >= 4096 && !IsKernelFrame(pc); }

// The frames of blocked threads, which the kernel gives by name. Thread-safe.
class NamedKernelFrames {
 public:
  VirtualAddress FrameFor(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = frames_.try_emplace(name, kFirstFrame + names_.size());
    if (is_new) names_.push_back(name);
    return known->second;
  }

  // Empty if the frame is an address.
  std::optional<std::string> NameOf(VirtualAddress frame) const {
    const std::lock_guard lock(mutex_);
    const uint64_t index = frame - kFirstFrame;
    return index < names_.size() ? std::optional(names_[index]) : std::nullopt;
  }

 private:
  // No kernel is mapped this low, and a stack tree keeps the numbers below it for itself.
  static constexpr VirtualAddress kFirstFrame = kKernelFrameBit | kKernelFrameBit >> 1;

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, VirtualAddress> frames_;
  std::vector<std::string> names_;
};

}  // namespace profd
