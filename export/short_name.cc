#include "export/short_name.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/text.h"

namespace profd {
namespace {

constexpr std::string_view kEllipsis = "…";
constexpr std::string_view kFoldedMark = "[Folded] ";
constexpr std::string_view kFoldedSeparator = " | ";

struct Glyph {
  size_t bytes = 1;
  size_t columns = 1;
};

// wcwidth would depend on the locale, which is often "C" where a profiler runs.
Glyph FirstGlyph(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t bytes = std::min<size_t>(std::countl_one(lead), text.size());
  if (bytes < 2) return {};
  char32_t value = lead & (0x7f >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) value = value << 6 | (byte & 0x3f);
  constexpr auto kWide = std::to_array<std::pair<char32_t, char32_t>>({{0x1100, 0x115f},
                                                                       {0x2e80, 0xa4cf},
                                                                       {0xac00, 0xd7a3},
                                                                       {0xf900, 0xfaff},
                                                                       {0xfe30, 0xfe6f},
                                                                       {0xff00, 0xff60},
                                                                       {0x1f300, 0x1faff},
                                                                       {0x20000, 0x3fffd}});
  const bool wide = std::ranges::any_of(
      kWide, [&](const auto& range) { return range.first <= value && value <= range.second; });
  const bool combining = value >= 0x300 && value <= 0x36f;
  return {bytes, combining ? 0U : wide ? 2U : 1U};
}

bool IsIdentifierPart(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The length of the text at `at` whose brackets or spaces mean nothing, or else 1.
size_t TokenSize(std::string_view name, size_t at) {
  const std::string_view rest = name.substr(at);
  for (const std::string_view token : {"(anonymous namespace)", "->"}) {
    if (rest.starts_with(token)) return token.size();
  }
  constexpr std::string_view kOperator = "operator";
  if (!rest.starts_with(kOperator) || (at > 0 && IsIdentifierPart(name[at - 1]))) return 1;
  for (const std::string_view symbol :
       {"()", "<=>", "<<=", ">>=", "<< ", "<<", ">>", "<=", ">=", "->", "< ", "<", ">", " "}) {
    if (rest.substr(kOperator.size()).starts_with(symbol)) return kOperator.size() + symbol.size();
  }
  return 1;
}

// Empties the brackets `open` and `close` that are nested deeper than `depth`. A bracket that opens
// a name, as in Rust's "<T as Trait>::f" or Python's "<module>", is part of that name.
std::string Collapse(std::string_view name, char open, char close, size_t depth,
                     bool keep_brackets = true) {
  std::string result;
  size_t level = 0;
  size_t hidden_from = 0;
  for (size_t at = 0, size = 0; at < name.size(); at += size) {
    size = TokenSize(name, at);
    const bool opens_name = level == 0 && (at == 0 || name[at - 1] == '.');
    const bool closes = size == 1 && name[at] == close && level > 0;
    if (closes) --level;
    if (size == 1 && name[at] == open && !opens_name) {
      if (level++ == depth) hidden_from = at;
    } else if (closes && level == depth) {
      if (keep_brackets)
        result += open + std::string(at > hidden_from + 1 ? kEllipsis : "") + close;
      continue;
    }
    if (level <= depth) result += name.substr(at, size);
  }
  return level == 0 ? result : std::string(name);
}

std::string WithoutOuterScopes(std::string_view name, size_t width) {
  std::string_view rest = name;
  for (size_t scope = 0; (scope = rest.find("::", 1)) != std::string_view::npos;) {
    rest.remove_prefix(scope);
    if (DisplayWidth(rest) < width) break;
  }
  return KeepStart(std::string(rest.size() < name.size() ? kEllipsis : "").append(rest), width);
}

}  // namespace

size_t DisplayWidth(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Glyph glyph = FirstGlyph(text);
    columns += glyph.columns;
    text.remove_prefix(glyph.bytes);
  }
  return columns;
}

std::string KeepStart(std::string_view text, size_t width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  if (width == 0) return "";
  size_t bytes = 0;
  for (size_t columns = 0;;) {
    const Glyph glyph = FirstGlyph(text.substr(bytes));
    columns += glyph.columns;
    if (columns >= width) return std::string(text.substr(0, bytes)).append(kEllipsis);
    bytes += glyph.bytes;
  }
}

std::string ShortName(std::string_view name, size_t width) {
  std::string text = Printable(name);
  const auto fits = [&] { return DisplayWidth(text) <= width; };
  // The mark must stay, or the name would seem to be one of its functions.
  if (!fits() && text.starts_with(kFoldedMark)) return KeepStart(BareName(text), width);
  if (!fits()) text = Collapse(text, '<', '>', 1);
  if (!fits()) text = std::string(WithoutReturnType(text));
  if (!fits()) text = Collapse(text, '(', ')', 0);
  if (!fits()) text = Collapse(text, '<', '>', 0);
  if (!fits()) text = BareName(text);
  return fits() ? text : WithoutOuterScopes(text, width);
}

std::vector<std::string_view> FoldedFunctions(std::string_view name) {
  std::vector<std::string_view> functions;
  if (!name.starts_with(kFoldedMark)) return functions;
  for (name.remove_prefix(kFoldedMark.size()); !name.empty();) {
    functions.push_back(name.substr(0, name.find(kFoldedSeparator)));
    name.remove_prefix(std::min(functions.back().size() + kFoldedSeparator.size(), name.size()));
  }
  return functions;
}

// It ends at the last space outside brackets before the parameters.
std::string_view WithoutReturnType(std::string_view name) {
  if (name.starts_with(kFoldedMark)) return name;
  size_t start = 0;
  size_t level = 0;
  for (size_t at = 0, size = 0; at < name.size(); at += size) {
    size = TokenSize(name, at);
    if (size != 1) continue;
    const char c = name[at];
    if (c == '(' && level == 0 && at > 0 && name[at - 1] != ' ') {
      return name[at - 1] == '>' ? name.substr(start) : name;
    }
    if (c == '<' || c == '(' || c == '{') ++level;
    if ((c == '>' || c == ')' || c == '}') && level > 0) --level;
    if (c == ' ' && level == 0) start = at + 1;
  }
  return name;
}

std::string BareName(std::string_view name) {
  std::string folded;
  for (const std::string_view function : FoldedFunctions(name)) {
    folded.append(folded.empty() ? kFoldedMark : kFoldedSeparator);
    folded.append(function.starts_with(kFoldedMark) ? std::string(function) : BareName(function));
  }
  if (!folded.empty()) return folded;
  std::string bare = Collapse(WithoutReturnType(name), '<', '>', 0, /*keep_brackets=*/false);
  const std::string without_parameters = Collapse(bare, '(', ')', 0, /*keep_brackets=*/false);
  if (without_parameters == bare) return bare;
  bare = std::string(absl::StripTrailingAsciiWhitespace(without_parameters));
  for (const std::string_view noise : {" const", " &&", " &", "(anonymous namespace)::"}) {
    for (size_t at = 0; (at = bare.find(noise, at)) != std::string::npos;) {
      bare.erase(at, noise.size());
    }
  }
  return bare;
}

}  // namespace profd
