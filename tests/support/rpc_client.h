#pragma once

#include <string>
#include <vector>

#include "proto/service.pb.h"

// A stock gRPC client, with default limits, as any other program would have. It throws on errors.
namespace profd::testing {

std::vector<v1::Profile> FetchParts(const std::string& socket, const v1::FetchRequest& request);

// Sends one serialized message to a method such as "/package.Service/Call", and returns the first
// answer.
std::string CallRaw(const std::string& socket, const std::string& method,
                    const std::string& request);

}  // namespace profd::testing
