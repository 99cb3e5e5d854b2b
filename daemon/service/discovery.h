#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "base/repeating_task.h"
#include "daemon/service/selector.h"
#include "engine/engine.h"

namespace profd {

// Attaches to the processes that a selector matches, by looking through /proc every second. Each is
// attached once, so one that someone detaches stays detached. To be used from one thread.
class Discovery {
 public:
  explicit Discovery(Engine& engine) : engine_(engine) {}

  // When this returns, what matches is attached, and what only the last selector matched is not.
  void Select(const SelectorOptions& options);
  // Attaches to nothing more.
  void Stop() { scanner_.reset(); }

  // For the log: "what matches --all (3 processes so far)".
  std::string Describe() const;

 private:
  enum class Outcome { kUnmatched, kAttached, kRefused, kNotOurs };

  struct Seen {
    // Of its directory, which a process that takes over the id does not share.
    ino_t inode = 0;
    std::optional<MonoTime> started;
    uint64_t first_scan = 0;
    uint64_t last_scan = 0;
    Outcome outcome = Outcome::kUnmatched;
  };

  void Scan(bool everything);
  bool IsDue(pid_t pid, const Seen& seen) const;
  bool IsNewMatch(pid_t pid, Seen& seen);
  void Attach(pid_t pid, Seen& seen);
  void Report();
  size_t Count(Outcome outcome) const;

  Engine& engine_;
  // The rest belongs to the scanner while there is one.
  Selector selector_;
  absl::flat_hash_map<pid_t, Seen> seen_;
  uint64_t scans_ = 0;
  std::string last_refusal_;
  size_t attached_at_first_ = 0;
  std::optional<RepeatingTask> scanner_;
};

}  // namespace profd
