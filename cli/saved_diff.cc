#include "cli/saved_diff.h"

#include "base/text.h"
#include "cli/saved_view.h"
#include "export/diff/diff_text.h"
#include "export/html/viewer_page.h"

namespace profd {
namespace {

// With two files, an error must say which it is about.
absl::StatusOr<NamedProfile> ReadSide(const std::string& path, const Invocation& invocation) {
  absl::StatusOr<v1::Profile> profile = ViewSaved(path, invocation);
  if (profile.ok()) return NamedProfile{path, *std::move(profile)};
  const std::string message(profile.status().message());
  if (message.find(Printable(path)) != std::string::npos) return profile.status();
  return absl::Status(profile.status().code(), Printable(path) + ": " + message);
}

}  // namespace

absl::StatusOr<SavedDiff> DiffSaved(const Invocation& invocation, const ExportOptions& options) {
  const Invocation::Diff& diff = invocation.diff;
  ASSIGN_OR_RETURN(NamedProfile before, ReadSide(invocation.file, invocation));
  ASSIGN_OR_RETURN(NamedProfile after, ReadSide(diff.after, invocation));
  ASSIGN_OR_RETURN(const Comparison comparison,
                   Compare(std::move(before), std::move(after),
                           diff.absolute ? Scale::kAbsolute : Scale::kShare));
  return SavedDiff{invocation.format == Format::kHtml ? ExportDiffHtml(comparison, options)
                                                      : ExportDiffText(comparison, options),
                   diff.fail_above ? CheckGrowth(comparison, *diff.fail_above) : absl::OkStatus()};
}

}  // namespace profd
