#pragma once

#include <absl/types/span.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "engine/caller.h"
#include "engine/ingest_thread.h"
#include "engine/sources/heap/heap_table.h"

namespace profd {

// Whether the host lets such a caller write into a process at all.
absl::Status CheckMayHook(const Caller& caller);

// Starts and stops the tracking of heaps. That writes into a target and can take seconds, so it
// never happens on the ingest thread, and only calls about the same process wait for one another.
// Thread-safe.
class HeapControl {
 public:
  HeapControl(IngestThread& ingest, HeapTable& table, const HeapOptions& options);

  struct Started {
    std::vector<pid_t> pids;
    // For each process that was refused, while another is tracked.
    std::vector<std::string> refusals;
  };

  // These take the processes `pids` or, if that is empty, all that were attached by name: hooking
  // every child of a server is not something to do unasked.

  // `restart` also takes those that were stopped. Fails if there were some, and all were refused.
  // Each write to them is made only if `caller` could make it then.
  absl::StatusOr<Started> Start(absl::Span<const pid_t> pids, bool restart, const Caller& caller);
  // For a command that is held before its exec.
  absl::Status StartAtLaunch(pid_t pid);

  // Restores the allocators of the chosen targets.
  void Stop(absl::FunctionRef<bool(const HeapTable::Entry&)> chosen);

  // Whether any of these has had its heap tracked.
  bool AnyTracked(absl::Span<const pid_t> pids);

  std::vector<HeapTable::Entry> Heaps();

  uint64_t interval() const { return interval_; }
  void set_interval(uint64_t interval) { interval_ = interval; }

 private:
  class Disposal;

  // Waits until no other call works on the process. That holds until the result has gone.
  std::shared_ptr<void> Lock(pid_t pid);

  std::optional<HeapTable::Entry> HeapOf(pid_t pid);
  HeapOptions OptionsFor(const Caller& caller) const;
  void AwaitHooks(const std::vector<pid_t>& pids);
  void Add(pid_t pid, absl::StatusOr<std::unique_ptr<HeapTracker>> tracker, uint64_t interval);

  IngestThread& ingest_;
  HeapTable& table_;
  const HeapOptions options_;
  std::atomic<uint64_t> interval_;
  const std::shared_ptr<Disposal> disposal_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<pid_t> locked_;
};

}  // namespace profd
