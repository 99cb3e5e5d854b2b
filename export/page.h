#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "export/options.h"

namespace profd {

enum class Style { kPlain, kStrong, kFaint, kWarning, kHot, kWarm, kManaged, kTag };

struct Cell {
  std::string text;
  Style style = Style::kPlain;
};

// A row of a table: figures, then a name, then a remark on the name.
struct Row {
  std::vector<Cell> figures;
  // Stands directly before the name: the branches of a tree.
  std::string lead;
  Cell name;
  // Stands directly after it, and is never cut.
  std::string suffix;
  std::string remark;
  // A function's name is shortened by its structure, and other text at its end.
  bool is_function = true;
};

// Text for a terminal. All that it is given is made printable, and fitted to the width.
class Page {
 public:
  explicit Page(const ExportOptions& options);

  size_t width() const { return width_; }
  std::string Finish() && { return std::move(text_); }

  // One line, cut at the width: a strong `title`, then a faint `remark`.
  void Title(std::string_view title, std::string_view remark = "");
  // The same after an empty line, with the remark wrapped.
  void Section(std::string_view title, std::string_view remark = "");
  // A label, and text wrapped beside it.
  void Field(std::string_view label, std::string_view text, Style style = Style::kPlain);
  void Paragraph(std::string_view text, Style style = Style::kFaint);
  // Figures are right-aligned under their headings, and one more heading is that of the names.
  // Remarks get what room the names can spare.
  void Table(const std::vector<std::string>& headings, std::vector<Row> rows);

 private:
  struct Layout {
    std::vector<size_t> figures;
    // What the figures leave, and how a row that has a remark divides it.
    size_t room = 0;
    size_t name = 0;
    size_t remark = 0;
  };

  Layout LayOut(const std::vector<Row>& rows) const;
  void WriteRow(const Row& row, const Layout& layout);
  void Wrap(std::string_view text, size_t column, size_t indent, Style style);
  void Write(std::string_view text, Style style);
  void EndLine();

  size_t width_;
  bool colour_;
  std::string text_;
};

// "12.3%". It says "100%" only of the whole and "0%" only of nothing.
std::string Percent(uint64_t part, uint64_t whole);

// The same, coloured by its size, and empty for nothing.
Cell ShareCell(uint64_t part, uint64_t whole);

}  // namespace profd
