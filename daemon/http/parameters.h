#pragma once

#include <absl/types/span.h>

#include "daemon/http/exchange.h"
#include "profile/query/query.h"

namespace profd {

// Fails, naming the parameter, if the request has one that is not `known`, or has no value.
absl::Status CheckParameters(const HttpRequest& request, absl::Span<const char* const> known);

// The values of `target`.
absl::StatusOr<std::vector<pid_t>> ReadTargets(const HttpRequest& request);

// For a route that gives a profile. They all take a window, the filters and Go's `debug=0`, and
// this one also takes `own`. `kind` is the default.
absl::StatusOr<v1::FetchRequest> ReadFetch(const HttpRequest& request, v1::Kind kind,
                                           absl::Span<const char* const> own);

}  // namespace profd
