#pragma once

#include <string>

#include "proto/service.pb.h"

// The status, in Prometheus's two formats.
namespace profd {

// The text format, version 0.0.4.
std::string Metrics(const v1::GetStatusResponse& status);

// HTTP service discovery: one group for each series that has a running process. `address` is where
// the client reached this daemon.
std::string DiscoveryJson(const v1::GetStatusResponse& status, const std::string& address);

}  // namespace profd
