#pragma once

#include <string_view>

#include "base/status.h"
#include "proto/service.pb.h"

// One line on stderr, in one write, with its priority if that is the journal. It may hold names
// from a target.
namespace profd {

void Log(std::string_view message);
void Warn(std::string_view message);
void Log(const absl::Status& error);

// For a line of the log: "process 12 (nginx) with 4 descendants".
std::string DescribeAttached(const v1::AttachResponse& attached);

}  // namespace profd
