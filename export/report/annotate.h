#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "base/status.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

// The contents of a source file that `process` names, or why they cannot be had. It also says when
// the file was last written, in nanoseconds since the Unix epoch.
using SourceReader = std::function<absl::StatusOr<std::string>(
    const v1::Process& process, const std::string& path, int64_t* modified_unix_ns)>;

// The ticks of each of `functions` by source line, beside the source, and by address.
std::string ExportAnnotation(const v1::Profile& profile, std::span<const uint32_t> functions,
                             const SourceReader& read_source, const ExportOptions& options);

}  // namespace profd
