#pragma once

#include <string>
#include <vector>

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

// The tries that Export reads. Never empty.
std::vector<v1::Shape::TrieKind> TriesFor(Format format, const ExportOptions& options);

// The least with which Export gives the same.
v1::Shape::Detail DetailFor(Format format, v1::Kind kind);

// Sets both of these in `shape`.
void FitShape(Format format, v1::Kind kind, const ExportOptions& options, v1::Shape& shape);

// `profile` comes from BuildView, with a shape that has at least the tries above.
std::string Export(const v1::Profile& profile, Format format, const ExportOptions& options);
// The same in pieces, so that a large result need not be held in memory.
void Export(const v1::Profile& profile, Format format, const ExportOptions& options, TextSink sink);

}  // namespace profd
