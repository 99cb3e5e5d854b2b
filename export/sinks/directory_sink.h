#pragma once

#include <string>
#include <utility>

#include "export/sinks/sink.h"

namespace profd {

// Saves each profile as TIME-KIND.profd, or TIME-KIND-SERVICE-PID.profd for a target that has
// ended. Beyond `max_bytes` it deletes the oldest, but only files with names like its own, only
// once a newer one is safely there, and none of the latest batch.
class DirectorySink final : public Sink {
 public:
  DirectorySink(std::string path, uint64_t max_bytes)
      : path_(std::move(path)), max_bytes_(max_bytes) {}

  // Fails unless the directory could be created and written to. It changes nothing.
  static absl::Status Check(const std::string& path);
  // Creates the directory if need be, and fails unless files can be written there.
  static absl::Status Prepare(const std::string& path);

  absl::Status Write(const v1::Profile& profile, const Batch& batch) override;

 private:
  // It spares the files whose names start with `newest`.
  void DeleteOldest(const std::string& newest) const;

  std::string path_;
  uint64_t max_bytes_;
};

}  // namespace profd
