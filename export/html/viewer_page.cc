#include "export/html/viewer_page.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <array>
#include <ranges>
#include <vector>

#include "export/frames/totals.h"
#include "export/html/document.h"
#include "export/html/page_data.h"
#include "export/report/summary.h"

namespace profd {
namespace {

// As many as page/table.js shows at first.
constexpr size_t kFirstRows = 100;

std::string RowMarkup(const std::array<std::string, 4>& figures, const Label& label) {
  std::string markup = "<tr>";
  for (const std::string& figure : figures) {
    absl::StrAppend(&markup, "<td>", EscapeHtml(figure), "</td>");
  }
  absl::StrAppend(&markup, "<td class=\"name\">", EscapeHtml(label.name),
                  "</td><td class=\"where\">", EscapeHtml(label.where), "</td></tr>\n");
  return markup;
}

std::string ViewerPage(const std::string& title, const std::string& summary,
                       const std::string& rows, const std::string& data) {
  // One pass, so a name that looks like a slot stays as it is.
  const std::string body = absl::StrReplaceAll(
      ToAbsl(ViewerTemplate()), {{"{{summary}}", summary}, {"{{rows}}", rows}, {"{{data}}", data}});
  return HtmlDocument(PageKind::kViewer, title, body);
}

std::string DiffSummaryMarkup(const Comparison& comparison) {
  const auto& [before, after] = comparison.sides;
  std::string markup =
      HeadingMarkup("h1", "Difference", before.name + " → " + after.name) +
      FactsMarkup({{"Total", DescribeTotals(comparison)}, {"Figures", DescribeScale(comparison)}}) +
      "<div class=\"sides\">\n";
  for (const NamedProfile& side : comparison.sides) {
    const Summary summary = Summarize(side.profile);
    absl::StrAppend(
        &markup, "<div>",
        HeadingMarkup("h2", (&side == &before ? "Before: " : "After: ") + summary.title, side.name),
        FactsMarkup(summary.facts), "</div>\n");
  }
  return markup + "</div>\n";
}

}  // namespace

std::string ExportHtml(const v1::Profile& profile, const ExportOptions& options) {
  const v1::Header& header = profile.header();
  const FrameTree tree = BuildFrameTree(profile);
  const std::vector<LabelTotals> totals = TotalsByLabel(tree, options.by);
  std::string rows;
  for (const LabelTotals& row : totals | std::views::take(kFirstRows)) {
    const uint64_t self = row.self[kBefore].weight;
    const uint64_t total = row.total[kBefore].weight;
    rows += RowMarkup({Percent(self, header.total_weight()), FormatWeight(header, self),
                       Percent(total, header.total_weight()), FormatWeight(header, total)},
                      tree.labels[row.label]);
  }
  const Summary summary = Summarize(profile);
  return ViewerPage(
      summary.title,
      HeadingMarkup("h1", summary.title, summary.subtitle) + FactsMarkup(summary.facts), rows,
      EncodePageData(tree, profile, options, std::nullopt));
}

std::string ExportDiffHtml(const Comparison& comparison, const ExportOptions& options) {
  const auto amount = [](const Change& change) {
    return (change.is_noise() ? "≈ " : "") + FormatSignedFraction(change.amount());
  };
  const auto sides = [](const Change& change) {
    return FormatFraction(change.before) + " → " + FormatFraction(change.after);
  };
  std::string rows;
  for (const Comparison::Function& row : comparison.functions | std::views::take(kFirstRows)) {
    rows += RowMarkup({amount(row.self), sides(row.self), amount(row.total), sides(row.total)},
                      comparison.tree.labels[row.label]);
  }
  const auto& [before, after] = comparison.sides;
  return ViewerPage(before.name + " → " + after.name, DiffSummaryMarkup(comparison), rows,
                    EncodePageData(comparison.tree, after.profile, options, comparison.scale));
}

}  // namespace profd
