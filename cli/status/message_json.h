#pragma once

#include <google/protobuf/message.h>

#include <string>

namespace profd {

// JSON for scripts. Unlike protobuf's own, 64-bit integers are numbers. Keys are the fields' names,
// enumerators are theirs, and a field is left out only if it can be absent and is.
std::string MessageToJson(const google::protobuf::Message& message);

}  // namespace profd
