#pragma once

#include <string>

#include "base/status.h"
#include "proto/profile.pb.h"

namespace profd {

// Writes the profile that profd itself makes: to a file, in the format of its extension, or else as
// text to a stream. As `path`, "-" stands for stdout, and "" for `stream`.
absl::Status WriteFinalProfile(const v1::Profile& profile, const std::string& path, int stream);

// For a profd that is about to exit: says what advice that names profctl takes first.
void NoteThatNoDaemonStays(v1::Header& header);

}  // namespace profd
