#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>

#include "collector/proc/proc_dir.h"
#include "engine/tracking/mappings/exit_alarm.h"
#include "symbolizer/module_cache.h"

namespace profd {

// The files that one program maps, which are in use for as long as they are here. No event tells of
// an unmapping, so it looks for those of the files that pin a mount. Owned by the ingest thread.
class HeldFiles {
 public:
  void Add(std::shared_ptr<const OpenFile> file);
  // What a forked child starts with.
  HeldFiles Inherit() const;

  // `cpu_time` is the process's. One that has not run has unmapped nothing.
  bool needs_review(Duration cpu_time) const {
    return has_grown_ || (pins_mount_ && cpu_time != reviewed_cpu_time_);
  }
  // Gives up those that the process no longer maps, and has `alarm` ring at its exit.
  void Review(const ProcDir& process, Duration cpu_time, const ExitAlarm& alarm);

 private:
  // False if that is left for later.
  bool DropUnmapped(const ProcDir& process);

  absl::flat_hash_set<std::shared_ptr<const OpenFile>> files_;
  bool pins_mount_ = false;
  // Since the last review.
  bool has_grown_ = false;
  Duration reviewed_cpu_time_{};
  // The size of its libraries' code when its mappings were last read.
  uint64_t library_size_ = 0;
  MonoTime next_read_;
  ScopedFd exit_watch_;
};

}  // namespace profd
