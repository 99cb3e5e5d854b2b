#include "cli/shape_support.h"

#include <algorithm>
#include <string>
#include <vector>

namespace profd {

absl::Status CheckFormatHasShape(Format format, const v1::Shape& shape, bool tags_given,
                                 const ExportOptions& options) {
  using enum Format;
  struct Flag {
    const char* name;
    bool is_asked_for;
    std::vector<Format> lacking;
  };
  const bool has_tags = tags_given && shape.tags() != v1::Shape::NONE;
  const std::vector<Flag> flags = {
      {"--tags", has_tags, {kPprof, kDevTools}},
      {"--tags", tags_given, {kSaved}},
      {"--tree=exclusive",
       options.tree == ExportOptions::Tree::kExclusive,
       {kFolded, kTimeline, kPprof, kSpeedscope, kDevTools, kSaved}},
      {"--by=code", options.by == ExportOptions::By::kCode, {kTimeline, kPprof, kDevTools, kSaved}},
      {"--transitions", shape.transitions(), {kHtml, kPprof, kDevTools, kSaved}},
      {"--frames=managed", shape.managed_only(), {kSaved}},
      {"--show-invisible", shape.show_invisible(), {kSaved}},
  };
  for (const Flag& flag : flags) {
    if (!flag.is_asked_for || std::ranges::count(flag.lacking, format) == 0) continue;
    return absl::InvalidArgumentError(
        flag.name + (" does not apply to the format " + std::string(NameOf(format))) +
        (format == kSaved ? ", which keeps every shape. Give it to `profctl show` later"
                          : ". Leave it out, or use --format=text"));
  }
  return {};
}

}  // namespace profd
