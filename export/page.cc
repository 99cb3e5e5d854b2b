#include "export/page.h"

#include <absl/strings/str_format.h>

#include <algorithm>

#include "base/text.h"
#include "export/short_name.h"

namespace profd {
namespace {

constexpr size_t kNarrowest = 40;
constexpr size_t kGap = 2;
constexpr size_t kLabelWidth = 9;

// Only the eight standard colours, which every theme keeps readable.
const char* EscapeFor(Style style) {
  switch (style) {
    case Style::kStrong:
      return "\x1b[1m";
    case Style::kFaint:
      return "\x1b[2m";
    case Style::kHot:
      return "\x1b[1;31m";
    case Style::kWarning:
    case Style::kWarm:
      return "\x1b[33m";
    case Style::kManaged:
      return "\x1b[32m";
    case Style::kTag:
      return "\x1b[36m";
    case Style::kPlain:
      break;
  }
  return nullptr;
}

size_t Minus(size_t a, size_t b) { return a > b ? a - b : 0; }

size_t FixedWidth(const Row& row) { return DisplayWidth(row.lead) + DisplayWidth(row.suffix); }

// Part of a line number would mislead, so "a.cc:123" loses all of it first.
std::string ShortRemark(std::string_view remark, size_t width) {
  return KeepStart(DisplayWidth(remark) <= width ? remark : remark.substr(0, remark.rfind(':')),
                   width);
}

Row HeadingRow(const std::vector<std::string>& headings, size_t figures) {
  Row row{.is_function = false};
  for (size_t i = 0; i < headings.size(); ++i) {
    if (i < figures) row.figures.push_back({headings[i], Style::kFaint});
    if (i == figures) row.name = {headings[i], Style::kFaint};
  }
  return row;
}

}  // namespace

Page::Page(const ExportOptions& options)
    : width_(std::max(options.width, kNarrowest)), colour_(options.colour) {}

void Page::Title(std::string_view title, std::string_view remark) {
  const std::string name = ShortName(title, width_);
  Write(name, Style::kStrong);
  text_.append(kGap, ' ');
  Write(KeepStart(Printable(remark), Minus(width_, DisplayWidth(name) + kGap)), Style::kFaint);
  EndLine();
}

void Page::Section(std::string_view title, std::string_view remark) {
  if (!text_.empty()) EndLine();
  const std::string name = ShortName(title, width_);
  Write(name, Style::kStrong);
  text_.append(kGap, ' ');
  Wrap(remark, DisplayWidth(name) + kGap, kGap, Style::kFaint);
}

void Page::Field(std::string_view label, std::string_view text, Style style) {
  Write(label, Style::kFaint);
  text_.append(Minus(kLabelWidth, label.size()), ' ');
  Wrap(text, kLabelWidth, kLabelWidth, style);
}

void Page::Paragraph(std::string_view text, Style style) {
  text_.append(kGap, ' ');
  Wrap(text, kGap, kGap, style);
}

void Page::Table(const std::vector<std::string>& headings, std::vector<Row> rows) {
  if (rows.empty()) return;
  if (!headings.empty()) rows.insert(rows.begin(), HeadingRow(headings, rows[0].figures.size()));
  for (Row& row : rows) {
    row.name.text = Printable(row.name.text);
    row.remark = Printable(row.remark);
  }
  const Layout most = LayOut(rows);
  for (Row& row : rows) {
    const size_t room = Minus(row.remark.empty() ? most.room : most.name, FixedWidth(row));
    row.name.text =
        row.is_function ? ShortName(row.name.text, room) : KeepStart(row.name.text, room);
  }
  // Names shrink in leaps, which may leave more for the remarks.
  const Layout layout = LayOut(rows);
  for (const Row& row : rows) WriteRow(row, layout);
}

Page::Layout Page::LayOut(const std::vector<Row>& rows) const {
  Layout layout{.figures = std::vector<size_t>(rows[0].figures.size())};
  for (const Row& row : rows) {
    for (size_t i = 0; i < layout.figures.size(); ++i) {
      layout.figures[i] = std::max(layout.figures[i], DisplayWidth(row.figures[i].text));
    }
    if (row.remark.empty()) continue;
    layout.name = std::max(layout.name, FixedWidth(row) + DisplayWidth(row.name.text));
    layout.remark = std::max(layout.remark, DisplayWidth(row.remark));
  }
  layout.room = Minus(width_, kGap);
  for (const size_t figure : layout.figures) layout.room = Minus(layout.room, figure + kGap);
  const size_t spare = Minus(layout.room, layout.name + kGap);
  layout.remark = std::min(layout.remark, std::max(spare, layout.room / 4));
  layout.name = std::min(layout.name, Minus(layout.room, layout.remark + kGap));
  return layout;
}

void Page::WriteRow(const Row& row, const Layout& layout) {
  for (size_t i = 0; i < layout.figures.size(); ++i) {
    text_.append(kGap + layout.figures[i] - DisplayWidth(row.figures[i].text), ' ');
    Write(row.figures[i].text, row.figures[i].style);
  }
  text_.append(kGap, ' ');
  Write(row.lead, Style::kFaint);
  Write(row.name.text, row.name.style);
  Write(row.suffix, Style::kFaint);
  text_.append(Minus(layout.name, FixedWidth(row) + DisplayWidth(row.name.text)) + kGap, ' ');
  Write(ShortRemark(row.remark, layout.remark), Style::kFaint);
  EndLine();
}

// A word that is longer than a line, such as a path, stays whole so that it can be copied.
void Page::Wrap(std::string_view text, size_t column, size_t indent, Style style) {
  const std::string printable = Printable(text);
  std::string line;
  for (size_t at = 0; at < printable.size();) {
    const std::string word = printable.substr(at, printable.find(' ', at) - at);
    at += word.size() + 1;
    if (column > indent && column + DisplayWidth(word) > width_) {
      Write(line.substr(0, Minus(line.size(), 1)), style);
      EndLine();
      text_.append(indent, ' ');
      line.clear();
      column = indent;
    }
    line += word + ' ';
    column += DisplayWidth(word) + 1;
  }
  Write(line.substr(0, Minus(line.size(), 1)), style);
  EndLine();
}

void Page::Write(std::string_view text, Style style) {
  const char* escape = colour_ && !text.empty() ? EscapeFor(style) : nullptr;
  if (escape != nullptr) text_ += escape;
  text_ += text;
  if (escape != nullptr) text_ += "\x1b[0m";
}

void Page::EndLine() {
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

std::string Percent(uint64_t part, uint64_t whole) {
  if (part == 0) return "0%";
  if (part == whole) return "100%";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (percent < 0.05) return "<0.1%";
  return absl::StrFormat("%.1f%%", part < whole ? std::min(percent, 99.9) : percent);
}

Cell ShareCell(uint64_t part, uint64_t whole) {
  if (part == 0) return {};
  const Style style = part >= whole / 5    ? Style::kHot
                      : part >= whole / 20 ? Style::kWarm
                                           : Style::kPlain;
  return {Percent(part, whole), style};
}

}  // namespace profd
