#pragma once

#include "daemon/access/client_quota.h"
#include "engine/engine.h"

namespace profd {

// What gRPC and HTTP both serve. Thread-safe.
struct Api {
  Engine& engine;
  // A transport takes a place before such a call, and keeps it until the answer has been sent.
  ClientQuota fetches{kFetchLimit};
  ClientQuota watches{kWatchLimit};
};

}  // namespace profd
