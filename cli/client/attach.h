#pragma once

#include <string>
#include <vector>

#include "cli/client/client.h"

namespace profd {

// What came of a command on several processes. One that fails does not stop the others.
struct Outcomes {
  // A line for each that succeeded.
  std::string done;
  std::vector<std::string> advice;
  std::vector<absl::Status> failures;
};

Outcomes AttachAll(Client& client, const std::vector<pid_t>& pids, bool no_children);

// A descendant that is listed beside its attached ancestor goes with that one.
absl::StatusOr<Outcomes> DetachAll(Client& client, const std::vector<pid_t>& pids);

}  // namespace profd
