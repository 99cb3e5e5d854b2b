#pragma once

#include <span>
#include <string>

#include "engine/accounting/cpu_audit.h"
#include "engine/query/capture.h"

namespace profd {

// Whether these losses account for CPU time without samples.
bool LostSamples(const v1::Losses& losses);

// Marks the losses as checked, and gives the likely cause of their unsampled time. See SamplerInfo
// for `blind_spot`.
void ExplainUnsampledTime(const std::string& blind_spot, v1::Losses& losses);

// Sets the gaps of the capture's targets, and their sums in its losses. `accounts` has one for each
// target.
void AddCpuGaps(std::span<const CpuAccount* const> accounts, Duration period, Capture& capture);

// `brief_time` is the most CPU time of any one target that counts under an ancestor, in this window
// or another.
std::string WhyNoCpuSamples(const Capture& capture, Duration brief_time);

}  // namespace profd
