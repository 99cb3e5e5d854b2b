#include "export/report/text_tree.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "export/frames/table.h"
#include "export/report/report_tree.h"
#include "export/report/summary.h"
#include "export/short_name.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

constexpr size_t kMaxRows = 64;

struct Detail {
  // The lightest branch that is shown, in thousandths of the whole.
  uint64_t least_share = 0;
  // The fewest frames in a row that merely pass a call on, for them to share one line.
  size_t shortest_fold = 0;
};

// From the most detailed. The first whose rows are few enough is used.
constexpr size_t kNever = SIZE_MAX;
constexpr auto kDetails = std::to_array<Detail>({{5, kNever},
                                                 {10, kNever},
                                                 {10, 6},
                                                 {10, 3},
                                                 {15, 2},
                                                 {20, 2},
                                                 {30, 2},
                                                 {40, 2},
                                                 {50, 2},
                                                 {75, 2},
                                                 {100, 2}});

// "a::b::C::f" is "C::f".
std::string InnermostScopes(const std::string& name) {
  const size_t last = name.rfind("::");
  const size_t before = last == std::string::npos || last == 0 ? last : name.rfind("::", last - 1);
  return before == std::string::npos ? name : name.substr(before + 2);
}

// Only a branch indents, so the depth of a stack costs no width.
class TreeRows {
 public:
  TreeRows(const ReportTree& tree, const Table& table, Detail detail, bool inclusive, size_t width)
      : tree_(tree),
        table_(table),
        whole_(tree[ReportTree::kRoot].total),
        least_(std::max<uint64_t>(whole_ / 1000 * detail.least_share, 1)),
        shortest_fold_(detail.shortest_fold),
        inclusive_(inclusive),
        with_weight_(!IsTime(table.profile().header())),
        width_(width) {
    const std::span<const uint32_t> tops = Shown(ReportTree::kRoot);
    if (tops.size() == 1) {
      AddRun(tops[0]);
    } else {
      AddBranches(tops);
    }
  }

  std::vector<Row>& rows() { return rows_; }
  bool has_recursion() const { return has_recursion_; }

  std::vector<std::string> Headings() const {
    std::vector<std::string> headings = {inclusive_ ? "Total" : "Share"};
    if (with_weight_) headings.emplace_back(WeightHeading(table_.profile().header()));
    if (inclusive_) headings.emplace_back("Self");
    return headings;
  }

 private:
  std::span<const uint32_t> Shown(uint32_t node) const {
    const std::vector<uint32_t>& children = tree_[node].children;
    return {children.begin(), std::ranges::find_if(children, [&](uint32_t child) {
              return tree_[child].total < least_;
            })};
  }

  // A node, its only child, that one's only child and so on, and then the branches of the last.
  void AddRun(uint32_t first) {
    std::vector<uint32_t> run = {first};
    while (Shown(run.back()).size() == 1) run.push_back(Shown(run.back())[0]);
    for (size_t at = 0; at < run.size();) {
      size_t end = at;
      while (end < run.size() && MayFold(run, end)) ++end;
      if (end - at >= shortest_fold_) {
        AddFold(std::span(run).subspan(at, end - at));
        at = end;
      } else {
        AddNode(run[at], /*starts_branch=*/at == 0);
        ++at;
      }
    }
    AddBranches(Shown(run.back()));
  }

  void AddBranches(std::span<const uint32_t> branches) {
    for (const uint32_t branch : branches) {
      has_later_sibling_.push_back(branch != branches.back());
      AddRun(branch);
      has_later_sibling_.pop_back();
    }
  }

  bool MayFold(const std::vector<uint32_t>& run, size_t at) const {
    if (at == 0 || table_.IsTag(tree_[run[at]].index)) return false;
    return inclusive_ ? MayFoldCallee(run, at) : MayFoldCaller(run, at);
  }

  // A run keeps its end, what takes time itself or leads to a tag, and the borders of managed code.
  bool MayFoldCallee(const std::vector<uint32_t>& run, size_t at) const {
    const ReportTree::Node& node = tree_[run[at]];
    if (at + 1 == run.size() || node.self >= least_ || table_.Name(node.index) == "main")
      return false;
    if (table_.IsTag(tree_[run[at + 1]].index)) return false;
    return !IsManaged(run[at]) || (IsManaged(run[at - 1]) && IsManaged(run[at + 1]));
  }

  // A run keeps its nearest callers, the first managed one, and the one at which it branches.
  bool MayFoldCaller(const std::vector<uint32_t>& run, size_t at) const {
    constexpr int kNearest = 3;
    const auto is_frame = [&](uint32_t node) { return !table_.IsTag(tree_[node].index); };
    const auto is_managed = [&](uint32_t node) { return IsManaged(node); };
    const std::span<const uint32_t> nearer = std::span(run).first(at);
    if (nearer.end() - std::ranges::find_if(nearer, is_frame) < kNearest) return false;
    if (at + 1 == run.size() && !Shown(run[at]).empty()) return false;
    return !is_managed(run[at]) || std::ranges::any_of(nearer, is_managed);
  }

  bool IsManaged(uint32_t node) const { return table_.IsManaged(tree_[node].index); }

  void AddNode(uint32_t id, bool starts_branch) {
    const ReportTree::Node& node = tree_[id];
    Row& row = rows_.emplace_back(table_.RowFor(node.index));
    row.figures = {{Percent(node.total, whole_)}};
    if (with_weight_) row.figures.push_back({FormatWeight(table_.profile().header(), node.total)});
    if (inclusive_) row.figures.push_back(ShareCell(node.self, whole_));
    row.lead = Lead(starts_branch);
    if (node.repeated >= least_) {
      row.suffix = " ↻";
      has_recursion_ = true;
    }
    constexpr size_t kNarrowestWithRemarks = 100;
    const bool repeats = std::exchange(last_remark_, row.remark) == row.remark;
    if (repeats || width_ < kNarrowestWithRemarks) row.remark.clear();
  }

  void AddFold(std::span<const uint32_t> nodes) {
    std::string text = "⋮ " + std::to_string(nodes.size()) + " frames:";
    for (const uint32_t node : nodes.first(std::min(nodes.size(), width_ / 4))) {
      text += node == nodes[0] ? " " : ", ";
      text += InnermostScopes(BareName(table_.Name(tree_[node].index)));
    }
    rows_.push_back({.figures = std::vector<Cell>(Headings().size()),
                     .lead = Lead(/*starts_branch=*/false),
                     .name = {text, Style::kFaint},
                     .is_function = false});
  }

  // Levels that would crowd out the names are given as a number.
  std::string Lead(bool starts_branch) const {
    const size_t levels = has_later_sibling_.size();
    const size_t step = width_ / 16;
    const size_t hidden = levels <= 2 * step ? 0 : (levels - step - 1) / step * step;
    std::string lead = hidden == 0 ? "" : "+" + std::to_string(hidden) + " ";
    for (size_t level = hidden; level < levels; ++level) {
      const bool continues = has_later_sibling_[level];
      if (starts_branch && level + 1 == levels) {
        lead += continues ? "├ " : "└ ";
      } else {
        lead += continues ? "│ " : "  ";
      }
    }
    return lead;
  }

  const ReportTree& tree_;
  const Table& table_;
  uint64_t whole_;
  uint64_t least_;
  size_t shortest_fold_;
  bool inclusive_;
  bool with_weight_;
  size_t width_;
  // For each branch that leads to the current node.
  std::vector<bool> has_later_sibling_;
  std::vector<Row> rows_;
  std::string last_remark_;
  bool has_recursion_ = false;
};

}  // namespace

void WriteTextTree(const v1::Profile& profile, const ExportOptions& options, Page& page) {
  const bool inclusive = options.tree == ExportOptions::Tree::kInclusive;
  const Table table(profile, options.by);
  const ReportTree tree(table, options.tree,
                        profile.header().total_weight() / 1000 * kDetails[0].least_share);
  for (const Detail& detail : kDetails) {
    TreeRows rows(tree, table, detail, inclusive, page.width());
    if (rows.rows().size() > kMaxRows && &detail != &kDetails.back()) continue;
    std::string legend = inclusive ? "callers above callees" : "callees above callers";
    legend += "; branches under " + Percent(detail.least_share, 1000) + " hidden";
    if (rows.has_recursion()) legend += "; ↻ recurses";
    page.Section(inclusive ? "Call tree" : "Inverted tree", legend);
    page.Table(rows.Headings(), std::move(rows.rows()));
    return;
  }
}

}  // namespace profd
