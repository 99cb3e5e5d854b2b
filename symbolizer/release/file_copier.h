#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <string>

#include "symbolizer/elf/file_store.h"

namespace profd {

// Copies files to a disk, where they take no memory. A copy has no name, so nobody else can open it
// and it goes when it is closed. For one thread at a time, but any thread may drop a copy.
class FileCopier {
 public:
  // All copies together stay within `max_bytes`, and within what they leave free in `directory`.
  FileCopier(std::string directory, uint64_t max_bytes)
      : directory_(std::move(directory)), max_bytes_(max_bytes) {}

  // An error completes the words "because ...".
  absl::StatusOr<FileCopy> Copy(const TargetFile& original, const std::stop_token& stop = {});

 private:
  absl::StatusOr<std::shared_ptr<const void>> Reserve(uint64_t bytes, int copy);

  const std::string directory_;
  const uint64_t max_bytes_;
  const std::shared_ptr<std::atomic<uint64_t>> bytes_ = std::make_shared<std::atomic<uint64_t>>();
};

}  // namespace profd
