#include "export/diff/comparison.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "export/frames/totals.h"
#include "export/report/summary.h"
#include "export/short_name.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

absl::Status CheckComparable(const NamedProfile& before, const NamedProfile& after) {
  const std::string first = KindFlags(before.profile.header());
  const std::string second = KindFlags(after.profile.header());
  if (first != second) {
    return absl::FailedPreconditionError(
        "cannot compare different kinds of profile: " + Printable(before.name) + " is " + first +
        ", and " + Printable(after.name) + " is " + second + ".\nFetch both with the same kind");
  }
  for (const NamedProfile* side : {&before, &after}) {
    if (side->profile.header().total_weight() > 0) continue;
    return absl::FailedPreconditionError(
        "nothing to compare: " + Printable(side->name) +
        " has no samples that match. `profctl show` with the same filters says why");
  }
  return {};
}

}  // namespace

absl::StatusOr<Comparison> Compare(NamedProfile before, NamedProfile after, Scale scale) {
  RETURN_IF_ERROR(CheckComparable(before, after));
  Comparison comparison{.sides = {std::move(before), std::move(after)}, .scale = scale};
  comparison.tree =
      BuildFrameTree(comparison.sides[kBefore].profile, comparison.sides[kAfter].profile);
  comparison.whole = WholeOf(comparison.tree);
  for (const LabelTotals& row : TotalsByLabel(comparison.tree, ExportOptions::By::kFunction)) {
    comparison.functions.push_back({row.label, ChangeOf(row.self, comparison.whole, scale),
                                    ChangeOf(row.total, comparison.whole, scale)});
  }
  std::ranges::sort(comparison.functions, {}, [](const Comparison::Function& it) {
    return std::tuple(it.self.is_noise(), -std::abs(it.self.amount()), -std::abs(it.total.amount()),
                      it.label);
  });
  return comparison;
}

absl::Status CheckGrowth(const Comparison& comparison, double percent) {
  const auto too_much = [&](const Change& change) {
    return !change.is_noise() && 100 * change.amount() > percent;
  };
  // Callers grow with their callees, so a function that grew by itself says more.
  const auto rank = [&](const Comparison::Function* it) {
    return std::pair(too_much(it->self),
                     too_much(it->self) ? it->self.amount() : it->total.amount());
  };
  std::vector<const Comparison::Function*> grown;
  for (const Comparison::Function& function : comparison.functions) {
    if (comparison.tree.labels[function.label].kind == Label::Kind::kTruncated) continue;
    if (too_much(function.self) || too_much(function.total)) grown.push_back(&function);
  }
  if (grown.empty()) return {};
  const Comparison::Function& worst = *std::ranges::max(grown, {}, rank);
  const bool by_itself = too_much(worst.self);
  const Change& change = by_itself ? worst.self : worst.total;
  return absl::OutOfRangeError(absl::StrFormat(
      "%s grew by more than %g%% of the profile. The worst is %s, whose %s went from %s to %s",
      CountOf(grown.size(), "function"), percent,
      ShortName(comparison.tree.labels[worst.label].name, 80), by_itself ? "Self" : "Total",
      FormatFraction(change.before), FormatFraction(change.after)));
}

std::string DescribeScale(const Comparison& comparison) {
  if (comparison.scale == Scale::kAbsolute) return "percentages of the total before";
  return "shares of each profile's own total, so when one grows the others shrink; --absolute "
         "compares amounts";
}

std::string DescribeTotals(const Comparison& comparison) {
  const Change change = ChangeOf(comparison.whole, comparison.whole, Scale::kAbsolute);
  return DescribeWeight(comparison.header(), comparison.whole[kBefore].weight) + " before, " +
         DescribeWeight(comparison.header(), comparison.whole[kAfter].weight) +
         " after: " + FormatSignedFraction(change.amount()) +
         (change.is_noise() && change.amount() != 0 ? ", within the noise" : "");
}

}  // namespace profd
