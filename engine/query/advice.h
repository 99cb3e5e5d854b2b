#pragma once

#include <string>
#include <vector>

#include "engine/query/capture.h"
#include "proto/profile.pb.h"

// The sentences that tell the user what is missing from a profile, and how to get it.
namespace profd {

// "process 1234 (nginx)".
std::string Describe(const TargetFacts& facts);

// On the files and the code map of one target.
std::vector<std::string> AdviceOn(const TargetView& target);

std::vector<std::string> AdviceOn(const v1::Losses& losses);
std::string AdviceOnUnnamedCode(const TargetView& target);

// Why a capture has no samples.
std::string WhyEmpty(const Capture& capture);

}  // namespace profd
