#include "export/diff/diff_text.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "base/units.h"
#include "export/frames/totals.h"
#include "export/report/summary.h"

namespace profd {
namespace {

constexpr size_t kMaxChanges = 15;
// A few changes within the noise show how large that is.
constexpr size_t kMaxInNoise = 4;

struct Entry {
  uint32_t label = 0;
  Change change;
};

Row RowOfEntry(const Comparison& comparison, const Entry& entry) {
  const Change& change = entry.change;
  const Style plain = change.is_noise() ? Style::kFaint : Style::kPlain;
  const Style marked = change.is_noise()     ? Style::kFaint
                       : change.amount() > 0 ? Style::kHot
                                             : Style::kManaged;
  const char* verdict = change.is_noise()     ? (change.amount() == 0 ? "same" : "noise")
                        : change.before == 0  ? "new"
                        : change.after == 0   ? "gone"
                        : change.amount() > 0 ? "grew"
                                              : "shrank";
  Row row = RowOf(comparison.tree.labels[entry.label]);
  row.figures = {{FormatFraction(change.before), plain},
                 {FormatFraction(change.after), plain},
                 {FormatSignedFraction(change.amount()), marked},
                 {"±" + FormatFraction(change.noise), Style::kFaint},
                 {verdict, marked}};
  if (change.is_noise()) row.name.style = Style::kFaint;
  return row;
}

void WriteChanges(const Comparison& comparison, std::vector<Entry> entries, Page& page) {
  std::erase_if(entries, [](const Entry& it) { return it.change.before + it.change.after == 0; });
  std::ranges::sort(entries, {}, [](const Entry& it) {
    return std::tuple(it.change.is_noise(), -std::abs(it.change.amount()), -it.change.amount(),
                      it.label);
  });
  const size_t real =
      std::ranges::count_if(entries, [](const Entry& it) { return !it.change.is_noise(); });
  std::vector<Row> rows;
  for (size_t i = 0; i < entries.size(); ++i) {
    const bool shows = i < real ? i < kMaxChanges : i < real + kMaxInNoise;
    if (shows) rows.push_back(RowOfEntry(comparison, entries[i]));
  }
  page.Table({"Before", "After", "Change", "Noise", ""}, std::move(rows));
  if (real == 0) page.Paragraph("No change is larger than the sampling noise.");
  if (real > kMaxChanges) {
    page.Paragraph(CountOf(real - kMaxChanges, "smaller change") +
                   " beyond the noise not shown. `-o diff.html` has all.");
  }
}

std::vector<Entry> ChangesOfVmTags(const Comparison& comparison) {
  const FrameTree& tree = comparison.tree;
  std::map<uint32_t, Measures> by_label;
  for (const FrameTree::Group& group : tree.groups) {
    const FrameTree::Context& context = tree.contexts[group.context];
    by_label[tree.frames[context.vm_tag].function][context.side] += group.measure;
  }
  std::vector<Entry> entries;
  entries.reserve(by_label.size());
  for (const auto& [label, measures] : by_label) {
    entries.push_back({label, ChangeOf(measures, comparison.whole, comparison.scale)});
  }
  return entries;
}

std::vector<Entry> ChangesOfFunctions(const Comparison& comparison,
                                      Change Comparison::Function::* column) {
  std::vector<Entry> entries;
  entries.reserve(comparison.functions.size());
  for (const auto& function : comparison.functions) {
    entries.push_back({function.label, function.*column});
  }
  return entries;
}

}  // namespace

std::string ExportDiffText(const Comparison& comparison, const ExportOptions& options) {
  Page page(options);
  for (const size_t side : {kBefore, kAfter}) {
    page.Section(side == kBefore ? "Before" : "After", comparison.sides[side].name);
    WriteSummary(comparison.sides[side].profile, page);
  }
  page.Section("Difference");
  page.Field("Total", DescribeTotals(comparison));
  page.Field("Figures", DescribeScale(comparison));
  if (std::vector<Entry> tags = ChangesOfVmTags(comparison); tags.size() > 1) {
    page.Section("VM tags");
    WriteChanges(comparison, std::move(tags), page);
  }
  page.Section("Self", "in the function itself");
  WriteChanges(comparison, ChangesOfFunctions(comparison, &Comparison::Function::self), page);
  page.Section("Total", "with its callees");
  WriteChanges(comparison, ChangesOfFunctions(comparison, &Comparison::Function::total), page);
  return std::move(page).Finish();
}

}  // namespace profd
