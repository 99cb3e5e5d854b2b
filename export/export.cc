#include "export/export.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"
#include "export/folded.h"
#include "export/html/viewer_page.h"
#include "export/json.h"
#include "export/pprof.h"
#include "export/saved.h"
#include "export/table.h"
#include "export/text.h"
#include "export/timeline.h"
#include "export/viewers/devtools.h"
#include "export/viewers/speedscope.h"
#include "profile/near_matches.h"

namespace profd {
namespace {

struct FormatName {
  Format format;
  std::string_view name;
  std::string_view extension;
};

constexpr auto kFormats = std::to_array<FormatName>({
    {Format::kText, "text", ".txt"},
    {Format::kFolded, "folded", ".folded"},
    {Format::kJson, "json", ".json"},
    {Format::kTimeline, "timeline", ".timeline"},
    {Format::kPprof, "pprof", ".pprof"},
    {Format::kSaved, "profd", ".profd"},
    {Format::kHtml, "html", ".html"},
    {Format::kSpeedscope, "speedscope", ".speedscope"},
    {Format::kDevTools, "devtools", ".devtools"},
});

std::string ListOf(std::string_view FormatName::* column) {
  std::string list;
  for (const FormatName& format : kFormats) {
    if (!list.empty()) list += &format == &kFormats.back() ? " or " : ", ";
    list += format.*column;
  }
  return list;
}

}  // namespace

absl::StatusOr<Format> FormatNamed(const std::string& name) {
  for (const FormatName& format : kFormats) {
    if (format.name == absl::AsciiStrToLower(name)) return format.format;
  }
  return absl::InvalidArgumentError("this version has no format " + Quoted(name) + ". Use " +
                                    ListOf(&FormatName::name));
}

absl::StatusOr<Format> FormatForPath(const std::string& path) {
  const std::string name = absl::AsciiStrToLower(ToAbsl(BaseName(path)));
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos || dot == 0) return Format::kText;
  if (name.ends_with(".pb.gz")) return Format::kPprof;
  for (const FormatName& format : kFormats) {
    const bool is_json = format.format == Format::kTimeline ||
                         format.format == Format::kSpeedscope || format.format == Format::kDevTools;
    if (is_json && name.ends_with(std::string(format.extension) + ".json")) return format.format;
  }
  for (const FormatName& format : kFormats) {
    if (name.ends_with(format.extension)) return format.format;
  }
  return absl::InvalidArgumentError("this version has no format with the extension " +
                                    Quoted(name.substr(dot)) + ". End the file's name in " +
                                    ListOf(&FormatName::extension));
}

std::string_view NameOf(Format format) {
  return std::ranges::find(kFormats, format, &FormatName::format)->name;
}

bool IsBinary(Format format) { return format == Format::kPprof || format == Format::kSaved; }

std::vector<v1::Shape::TrieKind> TriesFor(Format format, const ExportOptions& options) {
  switch (format) {
    case Format::kText:
      return {TrieKindFor(options.tree, options.by)};
    case Format::kFolded:
      return {TrieKindFor(ExportOptions::Tree::kInclusive, options.by)};
    case Format::kTimeline:
      return {v1::Shape::INCLUSIVE_FUNCTION};
    // These read none, and this is the smallest.
    case Format::kPprof:
    case Format::kSaved:
    case Format::kHtml:
    case Format::kSpeedscope:
    case Format::kDevTools:
      return {v1::Shape::INCLUSIVE_CODE};
    case Format::kJson:
      break;
  }
  return {v1::Shape::INCLUSIVE_FUNCTION, v1::Shape::EXCLUSIVE_FUNCTION, v1::Shape::INCLUSIVE_CODE,
          v1::Shape::EXCLUSIVE_CODE};
}

// The text view of allocations names the line of each site.
v1::Shape::Detail DetailFor(Format format, v1::Kind kind) {
  if (format == Format::kFolded) return v1::Shape::TRIES_ONLY;
  if (format == Format::kSpeedscope || format == Format::kDevTools) return v1::Shape::BRIEF;
  const bool is_brief =
      format == Format::kTimeline ||
      (format == Format::kText && kind != v1::KIND_NATIVE_ALLOC && kind != v1::KIND_CLASS_ALLOC);
  return is_brief ? v1::Shape::BRIEF : v1::Shape::FULL;
}

void FitShape(Format format, v1::Kind kind, const ExportOptions& options, v1::Shape& shape) {
  shape.clear_tries();
  for (const v1::Shape::TrieKind trie : TriesFor(format, options)) shape.add_tries(trie);
  shape.set_detail(DetailFor(format, kind));
}

void Export(const v1::Profile& profile, Format format, const ExportOptions& options,
            TextSink sink) {
  switch (format) {
    case Format::kFolded:
      return ExportFolded(profile, options, sink);
    case Format::kJson:
      return sink(ExportJson(profile));
    case Format::kTimeline:
      return sink(ExportTimeline(profile));
    case Format::kPprof:
      return sink(ExportPprof(profile));
    case Format::kSaved:
      return ExportSaved(profile, sink);
    case Format::kHtml:
      return sink(ExportHtml(profile, options));
    case Format::kSpeedscope:
      return sink(ExportSpeedscope(profile, options));
    case Format::kDevTools:
      return sink(ExportDevTools(profile));
    case Format::kText:
      return sink(ExportText(profile, options));
  }
}

std::string Export(const v1::Profile& profile, Format format, const ExportOptions& options) {
  std::string text;
  Export(profile, format, options, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace profd
