#pragma once

#include <string>

#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// What a reader must know before any share: the target, the window, the samples, what is missing.
void WriteSummary(const v1::Profile& profile, Page& page);

// A weight in the profile's own unit: "1.5 s" or "1.5 MiB".
std::string FormatWeight(const v1::Header& header, uint64_t weight);

// `losses` comes from DescribeLosses.
void WriteLosses(const std::string& losses, Page& page);

// Each cause that lost something, separated by semicolons. Empty if there is none.
std::string DescribeLosses(const v1::Losses& losses, const v1::Allocations& allocations = {});

}  // namespace profd
