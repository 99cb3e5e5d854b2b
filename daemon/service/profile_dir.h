#pragma once

#include <map>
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

  // Fails unless the directory could be created and written to. It changes nothing.
  static absl::Status Check(const ProfileDirOptions& options);
  // Creates the directory if need be, and fails unless files can be written there.
  static absl::Status Prepare(const ProfileDirOptions& options);
  void Configure(const ProfileDirOptions& options);
  // Saves what no file holds yet, and stops.
  void Finish();

 private:
  void Poll();
  void SaveEnded();
  // Those that are watched all the time, and not only during a fetch.
  std::vector<v1::Kind> WatchedKinds() const;
  // Of every kind that is kept. Without an `ended` target, it is of all since the last such call.
  void Save(const Series* ended);
  absl::Status Write(v1::FetchRequest request, const std::string& name);
  // It spares the files whose names start with `newest`.
  void DeleteOldest(const std::string& newest) const;

  Profiler& profiler_;
  // The rest belongs to the writer while there is one.
  ProfileDirOptions options_;
  // The kinds whose samples go into files, and the time up to which they have.
  std::map<v1::Kind, MonoTime> saved_until_ = {{v1::KIND_CPU, {}}};
  MonoTime next_due_;
  bool failing_ = false;
  std::optional<RepeatingTask> writer_;
};

}  // namespace profd
