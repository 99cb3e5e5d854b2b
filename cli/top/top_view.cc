#include "cli/top/top_view.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>

#include "export/report/summary.h"
#include "export/short_name.h"
#include "profile/sample_type.h"

namespace profd {
namespace {

constexpr size_t kPlainRows = 20;

struct Unit {
  TopBy by;
  char key;
  const char* heading;
  const char* help;
};

// In the order of TopBy.
constexpr auto kUnits = std::to_array<Unit>({
    {TopBy::kFunction, 'f', "Function", "function"},
    {TopBy::kCode, 'c', "Code", "code"},
    {TopBy::kVmTag, 't', "VM tag", "tag"},
    {TopBy::kUserTag, 'u', "User tag", "user tag"},
    {TopBy::kThread, 'h', "Thread", "thread"},
    {TopBy::kProcess, 'p', "Process", "process"},
    {TopBy::kClass, 'l', "Class", "class"},
});

bool HasCallers(TopBy by) { return by == TopBy::kFunction || by == TopBy::kCode; }

std::vector<std::string> LinesOf(Page page) {
  return absl::StrSplit(std::move(page).Finish(), '\n', absl::SkipEmpty());
}

}  // namespace

void TopView::Update(v1::Profile profile) {
  if (paused_ && profile_) {
    held_back_ = std::move(profile);
    return;
  }
  profile_ = std::move(profile);
  tree_ = BuildFrameTree(*profile_);
  ListRows();
}

void TopView::Press(Key key) {
  const bool has_classes = profile_ && HasClasses(profile_->header().kind());
  for (const Unit& unit : kUnits) {
    if (key == unit.key && (unit.by != TopBy::kClass || has_classes)) return ShowBy(unit.by);
  }
  const auto all = static_cast<ptrdiff_t>(rows_.size());
  const auto page = static_cast<ptrdiff_t>(rows_shown_);
  switch (static_cast<int>(key)) {
    case kUpKey:
    case 'k':
      return MoveCursor(-1);
    case kDownKey:
    case 'j':
      return MoveCursor(1);
    case kPageUpKey:
      return MoveCursor(-page);
    case kPageDownKey:
      return MoveCursor(page);
    case kHomeKey:
      return MoveCursor(-all);
    case kEndKey:
      return MoveCursor(all);
    case kEnterKey:
    case kRightKey:
      if (!HasCallers(by_) || rows_.empty()) return;
      callees_.push_back(rows_[cursor_]);
      followed_key_.clear();
      return ListRows();
    case kEscapeKey:
    case kLeftKey:
      if (callees_.empty()) return;
      followed_key_ = callees_.back().key();
      callees_.pop_back();
      return ListRows();
    case 's':
      by_total_ = !by_total_;
      return ListRows();
    case ' ':
      paused_ = !paused_;
      if (held_back_) Update(*std::exchange(held_back_, std::nullopt));
      return;
    default:
      return;
  }
}

std::vector<std::string> TopView::Screen(const ExportOptions& options, size_t height) {
  Page summary(options);
  if (profile_) {
    WriteSummary(*profile_, summary);
  } else {
    summary.Title("Waiting for the first profile");
  }
  std::vector<std::string> lines = LinesOf(std::move(summary));
  lines.emplace_back();
  lines.resize(std::min(lines.size(), height / 2));

  // The headings and the help take a line each.
  rows_shown_ = std::max(height - lines.size(), size_t{3}) - 2;
  first_shown_ =
      std::min({first_shown_, cursor_, rows_.size() - std::min(rows_.size(), rows_shown_)});
  if (cursor_ >= first_shown_ + rows_shown_) first_shown_ = cursor_ + 1 - rows_shown_;
  Page table(options);
  WriteRows(first_shown_, rows_shown_, table);
  std::vector<std::string> rows = LinesOf(std::move(table));
  if (!rows_.empty()) rows[1 + cursor_ - first_shown_].replace(0, 1, "▸");
  lines.insert(lines.end(), rows.begin(), rows.end());
  lines.resize(height - 1);
  lines.push_back(Help(options));
  return lines;
}

std::string TopView::Plain(const ExportOptions& options) const {
  Page summary(options);
  WriteSummary(*profile_, summary);
  Page table(options);
  WriteRows(0, kPlainRows, table);
  return std::move(summary).Finish() + "\n" + std::move(table).Finish();
}

void TopView::ShowBy(TopBy by) {
  by_ = by;
  callees_.clear();
  followed_key_.clear();
  ListRows();
}

void TopView::ListRows() {
  rows_ =
      callees_.empty() ? TopRowsBy(tree_, by_) : TopCallersOf(tree_, by_, callees_.back().key());
  if (by_total_) std::ranges::stable_sort(rows_, std::greater(), &TopRow::total);
  const auto followed = std::ranges::find(rows_, followed_key_, &TopRow::key);
  cursor_ = followed == rows_.end() ? 0 : followed - rows_.begin();
}

void TopView::MoveCursor(ptrdiff_t step) {
  if (rows_.empty()) return;
  cursor_ = std::clamp(static_cast<ptrdiff_t>(cursor_) + step, ptrdiff_t{0}, std::ssize(rows_) - 1);
  followed_key_ = cursor_ == 0 ? "" : rows_[cursor_].key();
}

std::string TopView::Heading() const {
  if (callees_.empty()) return kUnits[static_cast<size_t>(by_)].heading;
  return "Callers of " + ShortName(callees_.back().row.name.text, 60);
}

// The most needed come first, because a narrow terminal loses the last.
std::string TopView::Help(const ExportOptions& options) const {
  std::vector<std::pair<std::string, std::string>> keys = {{"q", "quit"}};
  if (paused_) keys.emplace_back("Space", "resume (PAUSED)");
  if (!callees_.empty()) keys.emplace_back("Esc", "back");
  const auto offer = [&](TopBy by) {
    const Unit& unit = kUnits[static_cast<size_t>(by)];
    if (by != by_) keys.emplace_back(std::string(1, unit.key), unit.help);
  };
  if (profile_ && HasClasses(profile_->header().kind())) offer(TopBy::kClass);
  for (const TopBy by : {TopBy::kFunction, TopBy::kVmTag, TopBy::kThread}) offer(by);
  if (HasCallers(by_)) keys.emplace_back("Enter", "callers");
  if (HasCallers(by_) && callees_.empty()) keys.emplace_back("s", "sort");
  if (!paused_) keys.emplace_back("Space", "pause");
  for (const TopBy by : {TopBy::kUserTag, TopBy::kProcess, TopBy::kCode}) offer(by);

  std::string line;
  size_t width = 0;
  for (const auto& [key, meaning] : keys) {
    width += key.size() + 1 + meaning.size() + (line.empty() ? 0 : 2);
    if (width > options.width) break;
    if (!line.empty()) line += "  ";
    absl::StrAppend(&line, options.colour ? "\x1b[1m" : "", key, options.colour ? "\x1b[0m " : " ",
                    meaning);
  }
  return line;
}

// The headings are as wide as their figures get, so that columns stay put from update to update.
void TopView::WriteRows(size_t first, size_t count, Page& page) const {
  if (rows_.empty()) {
    if (!callees_.empty()) page.Paragraph(Heading() + ": none in this window");
    return;
  }
  const v1::Header& header = profile_->header();
  const bool nests = rows_[0].total.has_value();
  std::vector<Row> shown;
  for (size_t i = first; i < std::min(rows_.size(), first + count); ++i) {
    const TopRow& row = rows_[i];
    std::vector<Cell>& figures = shown.emplace_back(row.row).figures;
    figures.push_back(ShareCell(row.self, header.total_weight()));
    if (nests) figures.push_back({Percent(*row.total, header.total_weight())});
    figures.push_back({FormatWeight(header, nests && by_total_ ? *row.total : row.self)});
  }
  std::vector<std::string> headings = {!nests ? " Share" : by_total_ ? "  Self" : " ↓Self"};
  if (nests) headings.emplace_back(by_total_ ? "↓Total" : " Total");
  headings.push_back(absl::StrFormat("%8s", WeightHeading(header)));
  headings.push_back(Heading());
  page.Table(headings, std::move(shown));
}

}  // namespace profd
