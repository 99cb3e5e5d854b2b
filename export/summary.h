#pragma once

#include <string>

#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// What a reader must know before any share: the target, the window, the samples, what is missing.
void WriteSummary(const v1::Profile& profile, Page& page);

void WriteLosses(const v1::Losses& losses, Page& page);

// Each cause that lost something, separated by semicolons. Empty if there is none.
std::string DescribeLosses(const v1::Losses& losses);

}  // namespace profd
