#pragma once

#include "daemon/http/exchange.h"
#include "daemon/profiler.h"

namespace profd {

// Answers a request that has been admitted. No route starts to track a heap.
HttpResponse Route(Profiler& profiler, const HttpRequest& request, const Caller& caller,
                   FetchObserver& client);

}  // namespace profd
