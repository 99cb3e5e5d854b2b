#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string>

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Where profiles go when nobody has asked for them. It keeps nothing that it could not deliver:
// its caller tries again. It is used from one thread at a time.
class Sink {
 public:
  // What the profiles of all kinds that are written on one occasion share.
  struct Batch {
    struct Target {
      std::string service;
      int32_t pid = 0;
    };

    absl::Time time;
    // The target whose end is the occasion. Without one, the profiles are of all targets.
    std::optional<Target> ended;
  };

  virtual ~Sink() = default;

  // `profile` comes from BuildView, with full detail. An error says what the user can do.
  virtual absl::Status Write(const v1::Profile& profile, const Batch& batch) = 0;
};

}  // namespace profd
