#pragma once

#include <string>

#include "export/options.h"
#include "proto/service.pb.h"

namespace profd {

// The daemon's status in about one screen, however many targets it has.
std::string StatusText(const v1::GetStatusResponse& status, const ExportOptions& options);

// "every 1 ms, up to 512 frames".
std::string DescribeSettings(const v1::Settings& settings);

// "native always, classes on request, one sample per 512 KiB".
std::string DescribeAllocationSettings(const v1::Settings& settings);

}  // namespace profd
