#pragma once

#include <string>

#include "base/clock.h"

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

}  // namespace profd
