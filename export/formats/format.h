#pragma once

#include <string>

#include "base/status.h"
#include "export/options.h"
#include "proto/profile.pb.h"

namespace profd {

enum class Format {
  kText,
  kFolded,
  kJson,
  kTimeline,
  kPprof,
  kSaved,
  kHtml,
  kSpeedscope,
  kDevTools
};

// By the value of --format, and by a file's extension. A path without one is text. Either error is
// INVALID_ARGUMENT, and lists what exists.
absl::StatusOr<Format> FormatNamed(const std::string& name);
absl::StatusOr<Format> FormatForPath(const std::string& path);
std::string_view NameOf(Format format);

// True of the formats that are not fit for a terminal.
bool IsBinary(Format format);

// Fails, naming the flag, if the format would come out the same without it. `tags_given` tells
// --tags=vm from the default.
absl::Status CheckFormatHasShape(Format format, const v1::Shape& shape, bool tags_given,
                                 const ExportOptions& options);

// Sets the fewest tries, but at least one, and the least detail with which Export gives the same.
void FitShape(Format format, v1::Kind kind, const ExportOptions& options, v1::Shape& shape);

// `profile` comes from BuildView, with a shape that has at least the tries above.
std::string Export(const v1::Profile& profile, Format format, const ExportOptions& options);
// The same in pieces, so that a large result need not be held in memory.
void Export(const v1::Profile& profile, Format format, const ExportOptions& options, TextSink sink);

}  // namespace profd
