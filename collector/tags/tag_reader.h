#pragma once

#include <absl/container/flat_hash_map.h>
#include <sys/types.h>

#include <vector>

#include "base/clock.h"
#include "collector/tags/segment.h"
#include "collector/tags/tag_names.h"

namespace profd {

// Which tags a thread had at a time. Switches are searched where the target wrote them, so the
// cost depends on the number of samples and not on how fast tags change. An answer is right or
// lost, never a guess. Owned by the ingest thread.
class TagReader {
 public:
  // Starts to watch. If the process was not logging, the tags of earlier times are lost.
  explicit TagReader(SdkSegment& segment);

  // Call this more often than SdkSegment::kLease, or the process stops logging.
  void KeepWatching();

  // `inner_tid` is the id by which the thread knows itself. `time` must have passed. It is fastest
  // when times come in order.
  ThreadTags TagsAt(pid_t inner_tid, MonoTime time) {
    const uint64_t target_time = segment_.ToTargetTime(time);
    const auto thread = threads_.find(inner_tid);
    if (thread != threads_.end() && thread->second.last.Contains(target_time)) {
      return thread->second.last_tags;
    }
    return Search(inner_tid, target_time);
  }

  TagNames& names() { return names_; }

 private:
  // In the target's clock, like all times below.
  struct Interval {
    uint64_t from = 0;
    uint64_t until = 0;
    bool Contains(uint64_t time) const { return from <= time && time < until; }
  };

  // A log as it was at the last scan.
  struct Log {
    pid_t tid;
    uint32_t index;
    uint32_t version;
    uint32_t switch_count;
    Interval life;
    uint64_t final_tags;
  };

  struct Thread {
    std::span<const Log> logs;
    Interval last;
    ThreadTags last_tags;
  };

  void Scan(uint64_t first_time_needed);
  void AddLog(size_t index);
  ThreadTags Search(pid_t tid, uint64_t time);
  ThreadTags SearchLog(const Log& log, uint64_t time, Thread& thread);

  SdkSegment& segment_;
  TagNames names_;
  uint64_t lapses_ = 0;
  // Since when every switch has been logged.
  uint64_t logged_from_ = 0;
  // The times that the last scan can answer for.
  Interval scanned_;
  // Up to this time, a thread without a log may have had one.
  uint64_t lost_until_ = 0;
  // By thread, then by time.
  std::vector<Log> logs_;
  absl::flat_hash_map<pid_t, Thread> threads_;
};

}  // namespace profd
