#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "export/options.h"
#include "export/page.h"
#include "proto/profile.pb.h"

namespace profd {

// Who calls each of `functions`, and what it calls.
std::string ExportCallers(const v1::Profile& profile, std::span<const uint32_t> functions,
                          const ExportOptions& options);

// The start of a view of one function: its name, its place and its share.
void WriteFunctionHeading(const v1::Profile& profile, uint32_t function, Page& page);

}  // namespace profd
