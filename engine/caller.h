#pragma once

#include <optional>
#include <string>

#include "base/status.h"
#include "collector/proc/owner.h"

namespace profd {

// Who makes a call. By default it is the daemon itself.
struct Caller {
  // Set for a user who reaches only their own processes.
  std::optional<Owner> restricted_to;

  bool restricted() const { return restricted_to.has_value(); }
  bool Reaches(const std::optional<Owner>& owner) const {
    return !restricted() || owner == restricted_to;
  }
  bool operator==(const Caller&) const = default;
};

// For a restricted caller. `why` is the first half of the sentence.
inline absl::Status Denied(const std::string& why) {
  return absl::PermissionDeniedError(
      why + ". Use sudo, or join the group profd: `sudo usermod -aG profd $USER`");
}

inline absl::Status OnlyForOperators(const std::string& what) {
  return Denied("no permission: " + what + " would affect every user of this daemon");
}

// It reads the same whether or not there is such a process.
inline absl::Status NotYours(pid_t pid) {
  return Denied("no permission: process " + std::to_string(pid) +
                " is not one of yours that this daemon may show you");
}

}  // namespace profd
