#pragma once

#include "daemon/capture.h"
#include "proto/service.pb.h"

namespace profd {

// "process 12 (nginx) with 4 descendants".
std::string DescribeAttached(const v1::AttachResponse& attached);

v1::Target DescribeTarget(const TargetFacts& facts);

// Completes what Ingest::Report began, off its thread.
void FinishStatus(Capture all, MonoTime started, v1::GetStatusResponse& status);

// Replaces the counts of everyone's samples with those of the targets that are listed.
void RestrictStatus(v1::GetStatusResponse& status);

}  // namespace profd
