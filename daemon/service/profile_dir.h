#pragma once

#include <optional>
#include <string>

#include "daemon/options.h"
#include "daemon/profiler.h"
#include "daemon/service/repeating_task.h"

namespace profd {

// Saves profiles in a directory: one for each interval, and one for each target that exits. It
// deletes only files with names like its own, and only once a newer one is safely there. What could
// not be written goes into the next file. To be used from one thread.
class ProfileDir {
 public:
  explicit ProfileDir(Profiler& profiler) : profiler_(profiler) {}

  // Creates the directory if need be, and fails unless files can be written there.
  static absl::Status Prepare(const ProfileDirOptions& options);
  void Configure(const ProfileDirOptions& options);
  // Saves what no file holds yet, and stops.
  void Finish();

 private:
  void Poll();
  void SaveEnded();
  void SaveInterval();
  // Returns whether its samples are now safe.
  bool Save(v1::FetchRequest request, const std::string& suffix);
  absl::Status Write(const v1::FetchRequest& request, const std::string& name);
  void DeleteOldest(const std::string& newest) const;

  Profiler& profiler_;
  // The rest belongs to the writer while there is one.
  ProfileDirOptions options_;
  MonoTime saved_until_;
  MonoTime next_due_;
  bool failing_ = false;
  std::optional<RepeatingTask> writer_;
};

}  // namespace profd
