#include "export/summary_lines.h"

#include <absl/strings/str_split.h>

#include <string_view>

#include "export/summary.h"

namespace profd {
namespace {

constexpr size_t kNeverWraps = size_t{1} << 24;
constexpr std::string_view kReset = "\x1b[0m";

// The escape sequence with which a Page starts a warning.
std::string WarningEscape() {
  Page page({.colour = true});
  page.Paragraph("!", Style::kWarning);
  const std::string text = std::move(page).Finish();
  return text.substr(text.find('\x1b'), text.find('!') - text.find('\x1b'));
}

// Without the padding and the escape sequences around it. A Page lets no others through.
std::string Unstyled(std::string_view run) {
  if (run.ends_with(kReset)) run.remove_suffix(kReset.size());
  run.remove_prefix(std::min(run.find_first_not_of(' '), run.size()));
  if (run.starts_with('\x1b')) run.remove_prefix(run.find('m') + 1);
  return std::string(run);
}

}  // namespace

// Each line starts with a styled run, which is the title or a label.
SummaryLines SummarizeInLines(const v1::Profile& profile) {
  Page page({.width = kNeverWraps, .colour = true});
  WriteSummary(profile, page);
  const std::vector<std::string> lines =
      absl::StrSplit(std::move(page).Finish(), '\n', absl::SkipEmpty());
  const std::string warning = WarningEscape();
  SummaryLines summary;
  for (const std::string_view line : lines) {
    const size_t reset = line.find(kReset);
    const size_t rest = reset == std::string::npos ? 0 : reset + kReset.size();
    SummaryLines::Fact fact{Unstyled(line.substr(0, rest)), Unstyled(line.substr(rest)),
                            line.find(warning) != std::string::npos};
    if (summary.title.empty()) {
      summary.title = std::move(fact.label);
      summary.subtitle = std::move(fact.text);
    } else {
      summary.facts.push_back(std::move(fact));
    }
  }
  return summary;
}

}  // namespace profd
