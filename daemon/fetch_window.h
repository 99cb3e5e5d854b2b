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
  // Asked likewise. If it says so, the window ends now, and the profile is built.
  virtual bool has_seen_enough() const { return false; }
  // Whether it will do nothing with the profile but serialize it.
  virtual bool only_forwards() const { return false; }
  // The fetch has turned something on or its window goes on, and it will now watch for `wait`.
  virtual void Notice(const std::string& /*sentence*/, Duration /*wait*/) {}
};

// The window that a request names, apart from a duration that starts now.
TimeRange RequestedWindow(const v1::FetchRequest& request);

// Whether it has both a start and a duration.
bool IsAnchored(const v1::FetchRequest& request);

// How much of its duration is still to come. Without one, how long a fetch watches what it has just
// turned on.
Duration WatchTime(const v1::FetchRequest& request);

// Waits for `duration`, or until every target has ended, and returns the window that passed.
absl::StatusOr<TimeRange> Watch(IngestThread& ingest, Duration duration,
                                const FetchObserver& observer);

}  // namespace profd
