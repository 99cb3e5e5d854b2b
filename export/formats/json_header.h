#pragma once

#include "export/json_writer.h"
#include "proto/profile.pb.h"

namespace profd {

// The members that the json and timeline formats both start with.
void WriteJsonHeader(const v1::Profile& profile, const char* type, JsonWriter& json);

// A kind as the Dart VM's layout spells it.
const char* JsonKind(const v1::Code& code);
const char* JsonKind(const v1::Function& function);

}  // namespace profd
