#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>
#include <string>
#include <vector>

#include "profile/store/stored_frame.h"

namespace profd {

// The frames of blocked threads, which the kernel gives by name. Thread-safe.
class NamedKernelFrames {
 public:
  StoredFrame Intern(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = numbers_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return StoredFrame::KernelName(known->second);
  }

  std::string NameOf(StoredFrame frame) const {
    const std::lock_guard lock(mutex_);
    return frame.id() < names_.size() ? names_[frame.id()] : "";
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, uint32_t> numbers_;
  std::vector<std::string> names_;
};

}  // namespace profd
