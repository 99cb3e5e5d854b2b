#include "export/formats/format.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "export/formats/pprof.h"
#include "export/formats/saved.h"
#include "export/formats/writers.h"
#include "export/frames/table.h"
#include "export/html/viewer_page.h"
#include "export/report/text.h"
#include "profile/near_matches.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

// The shapes that a format can show, as bits.
enum Shapes : uint8_t { kTags = 1, kExclusive = 2, kByCode = 4, kTransitions = 8, kAnyShape = 15 };

// Which tries a format reads. One is the one that the options choose.
enum class Tries { kNone, kOne, kAll };

struct FormatTraits {
  const char* name;
  // The second is optional, and has two dots.
  const char* extension;
  const char* long_extension;
  void (*write)(const v1::Profile&, const ExportOptions&, TextSink);
  v1::Shape::Detail detail;
  Tries tries;
  int shapes;
  bool is_binary = false;
};

// For a writer that returns its result in one piece.
template <auto Write>
void Whole(const v1::Profile& profile, const ExportOptions& options, TextSink sink) {
  if constexpr (std::invocable<decltype(Write), const v1::Profile&>) {
    sink(Write(profile));
  } else {
    sink(Write(profile, options));
  }
}

void Save(const v1::Profile& profile, const ExportOptions& /*options*/, TextSink sink) {
  ExportSaved(profile, sink);
}

// By Format.
constexpr auto kFormats = std::to_array<FormatTraits>({
    {"text", ".txt", nullptr, Whole<ExportText>, v1::Shape::BRIEF, Tries::kOne, kAnyShape},
    {"folded", ".folded", nullptr, ExportFolded, v1::Shape::TRIES_ONLY, Tries::kOne,
     kTags | kByCode | kTransitions},
    {"json", ".json", nullptr, Whole<ExportJson>, v1::Shape::FULL, Tries::kAll, kAnyShape},
    {"timeline", ".timeline", ".timeline.json", Whole<ExportTimeline>, v1::Shape::BRIEF,
     Tries::kOne, kTags | kTransitions},
    {"pprof", ".pprof", ".pb.gz", Whole<ExportPprof>, v1::Shape::FULL, Tries::kNone, 0, true},
    {"profd", ".profd", nullptr, Save, v1::Shape::FULL, Tries::kNone, 0, true},
    {"html", ".html", nullptr, Whole<ExportHtml>, v1::Shape::FULL, Tries::kNone,
     kTags | kExclusive | kByCode},
    {"speedscope", ".speedscope", ".speedscope.json", Whole<ExportSpeedscope>, v1::Shape::BRIEF,
     Tries::kNone, kTags | kByCode | kTransitions},
    {"devtools", ".devtools", ".devtools.json", Whole<ExportDevTools>, v1::Shape::BRIEF,
     Tries::kNone, 0},
});

const FormatTraits& RowOf(Format format) { return kFormats[static_cast<size_t>(format)]; }

using Column = const char* FormatTraits::*;

template <typename Matches>
std::optional<Format> FindFormat(Column column, Matches matches) {
  for (size_t i = 0; i < kFormats.size(); ++i) {
    if (kFormats[i].*column != nullptr && matches(kFormats[i].*column))
      return static_cast<Format>(i);
  }
  return std::nullopt;
}

std::string ListOf(Column column) {
  std::vector<std::string> values(kFormats.size());
  std::ranges::transform(kFormats, values.begin(), column);
  return Listed(values, " or ");
}

}  // namespace

absl::StatusOr<Format> FormatNamed(const std::string& name) {
  const auto is_named = [&](const char* it) { return absl::AsciiStrToLower(name) == it; };
  if (const auto format = FindFormat(&FormatTraits::name, is_named)) return *format;
  return absl::InvalidArgumentError("this version has no format " + Quoted(name) + ". Use " +
                                    ListOf(&FormatTraits::name));
}

absl::StatusOr<Format> FormatForPath(const std::string& path) {
  const std::string name = absl::AsciiStrToLower(ToAbsl(BaseName(path)));
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos || dot == 0) return Format::kText;
  for (const Column column : {&FormatTraits::long_extension, &FormatTraits::extension}) {
    const auto format = FindFormat(column, [&](const char* it) { return name.ends_with(it); });
    if (format) return *format;
  }
  return absl::InvalidArgumentError("this version has no format with the extension " +
                                    Quoted(name.substr(dot)) + ". End the file's name in " +
                                    ListOf(&FormatTraits::extension));
}

std::string_view NameOf(Format format) { return RowOf(format).name; }

bool IsBinary(Format format) { return RowOf(format).is_binary; }

absl::Status CheckFormatHasShape(Format format, const v1::Shape& shape, bool tags_given,
                                 const ExportOptions& options) {
  const bool saves = format == Format::kSaved;
  const auto lacks = [&](Shapes it) { return (RowOf(format).shapes & it) == 0; };
  for (const auto& [flag, is_ignored] :
       {std::pair{"--tags",
                  tags_given && lacks(kTags) && (saves || shape.tags() != v1::Shape::NONE)},
        {"--tree=exclusive", options.tree == ExportOptions::Tree::kExclusive && lacks(kExclusive)},
        {"--by=code", options.by == ExportOptions::By::kCode && lacks(kByCode)},
        {"--transitions", shape.transitions() && lacks(kTransitions)},
        {"--frames=managed", shape.managed_only() && saves},
        {"--show-invisible", shape.show_invisible() && saves}}) {
    if (!is_ignored) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(flag, " does not apply to the format ", RowOf(format).name,
                     saves ? ", which keeps every shape. Give it to `profctl show` later"
                           : ". Leave it out, or use --format=text"));
  }
  return {};
}

void FitShape(Format format, v1::Kind kind, const ExportOptions& options, v1::Shape& shape) {
  const FormatTraits& row = RowOf(format);
  shape.clear_tries();
  if (row.tries == Tries::kAll) {
    for (int trie = 0; trie < v1::Shape::TrieKind_ARRAYSIZE; ++trie) {
      shape.add_tries(static_cast<v1::Shape::TrieKind>(trie));
    }
  } else if (row.tries == Tries::kOne) {
    shape.add_tries(
        TrieKindFor((row.shapes & kExclusive) != 0 ? options.tree : ExportOptions::Tree::kInclusive,
                    (row.shapes & kByCode) != 0 ? options.by : ExportOptions::By::kFunction));
  } else {
    // An empty list would mean all four, and this is the smallest.
    shape.add_tries(v1::Shape::INCLUSIVE_CODE);
  }
  // The text view of allocations names the line of each site.
  const bool needs_lines = format == Format::kText && TraitsOf(kind).is_allocation;
  shape.set_detail(needs_lines ? v1::Shape::FULL : row.detail);
}

void Export(const v1::Profile& profile, Format format, const ExportOptions& options,
            TextSink sink) {
  RowOf(format).write(profile, options, sink);
}

std::string Export(const v1::Profile& profile, Format format, const ExportOptions& options) {
  std::string text;
  Export(profile, format, options, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace profd
