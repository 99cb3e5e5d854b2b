#pragma once

#include "engine/query/capture.h"
#include "proto/service.pb.h"

namespace profd {

v1::Target DescribeTarget(const TargetFacts& facts);

// Adds what is slow to find out, off the ingest thread. `targets` are those of `status`, in order.
void FinishStatus(std::span<const TargetView> targets, v1::GetStatusResponse& status);

// Replaces the counts of everyone's samples with those of the targets that are listed.
void RestrictStatus(v1::GetStatusResponse& status);

}  // namespace profd
