#pragma once

#include "daemon/api.h"
#include "daemon/http/exchange.h"

namespace profd {

// Answers a request that has been admitted. No route starts to track a heap.
HttpResponse Route(Api& api, const HttpRequest& request, const Caller& caller,
                   FetchObserver& client);

}  // namespace profd
