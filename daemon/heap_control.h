#pragma once

#include <absl/types/span.h>

#include <mutex>
#include <string>
#include <vector>

#include "daemon/ingest_thread.h"

namespace profd {

// Starts and stops the tracking of heaps. That writes into a target and can take seconds, so it
// happens on the caller's thread, one call at a time. Thread-safe.
class HeapControl {
 public:
  HeapControl(IngestThread& ingest, const HeapOptions& options)
      : ingest_(ingest), options_(options) {}

  struct Started {
    std::vector<pid_t> pids;
    // For each process that was refused, while another is tracked.
    std::vector<std::string> refusals;
  };

  // These take the processes `pids` or, if that is empty, all that were attached by name: hooking
  // every child of a server is not something to do unasked.

  // `restart` also takes those that were stopped. Fails if there were some, and all were refused.
  absl::StatusOr<Started> Start(absl::Span<const pid_t> pids, bool restart);
  // For a command that is held before its exec.
  absl::Status StartAtLaunch(pid_t pid, const std::string& command);

  // Restores the allocators of the chosen targets.
  void Stop(absl::FunctionRef<bool(const Ingest::Heap&)> chosen);

  // Whether any of these has had its heap tracked.
  bool AnyTracked(absl::Span<const pid_t> pids);

  void set_interval(uint64_t interval);

 private:
  void Add(pid_t pid, absl::StatusOr<std::shared_ptr<HeapTracker>> tracker);

  IngestThread& ingest_;
  std::mutex mutex_;
  HeapOptions options_;
};

}  // namespace profd
