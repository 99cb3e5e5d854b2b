#pragma once

#include <string>

#include "daemon/ingest_thread.h"
#include "proto/service.pb.h"

namespace profd {

// Whoever waits for a fetch.
class FetchObserver {
 public:
  virtual ~FetchObserver() = default;

  // Asked now and then while the window is in the future, or other profiles are being built.
  virtual bool cancelled() const { return false; }
  // Whether it will do nothing with the profile but serialize it.
  virtual bool only_forwards() const { return false; }
  // The fetch has turned something on, and will now watch for `wait`.
  virtual void Notice(const std::string& /*sentence*/, Duration /*wait*/) {}
};

// The window that a request names, apart from its duration.
TimeRange RequestedWindow(const v1::FetchRequest& request);

// Waits for `duration`, or until every target has ended, and returns the window that passed.
absl::StatusOr<TimeRange> Watch(IngestThread& ingest, Duration duration,
                                const FetchObserver& observer);

}  // namespace profd
