#pragma once

#include <string>
#include <string_view>

#include "base/status.h"
#include "export/options.h"
#include "proto/profile.pb.h"

// The saved form of a profile, which docs/formats.md specifies. Every later release must open it.
namespace profd {

// `profile` must have full detail. Its tries and ticks are left out: BuildView makes them again.
void ExportSaved(const v1::Profile& profile, TextSink sink);

// A base for BuildView, with every index checked. An error says what is wrong with the file,
// starting with `name`.
absl::StatusOr<v1::Profile> ParseSaved(std::string_view contents, const std::string& name);
absl::StatusOr<v1::Profile> ReadSaved(const std::string& path);

}  // namespace profd
