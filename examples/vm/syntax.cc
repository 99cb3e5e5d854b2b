#include "examples/vm/syntax.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace profd::vm {

std::optional<int64_t> Node::AsNumber() const {
  int64_t value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::vector<Node> Parse(std::string_view source) {
  std::vector<Node> open(1);
  int line = 1;
  while (!source.empty()) {
    size_t length = 1;
    if (source[0] == '\n') {
      ++line;
    } else if (source[0] == ';') {
      length = source.find('\n');
    } else if (source[0] == '(') {
      open.push_back({.line = line});
    } else if (source[0] == ')') {
      if (open.size() == 1) Fail(line, "this ) closes nothing");
      open[open.size() - 2].items.push_back(std::move(open.back()));
      open.pop_back();
    } else if (std::string_view(" \t\r").find(source[0]) == std::string_view::npos) {
      length = source.find_first_of(" \t\r\n();");
      open.back().items.push_back({.line = line, .word = std::string(source.substr(0, length))});
    }
    source.remove_prefix(std::min(length, source.size()));
  }
  if (open.size() > 1) Fail(open.back().line, "this ( is never closed");
  return std::move(open[0].items);
}

void Fail(int line, const std::string& message) {
  std::fprintf(stderr, "vm: line %d: %s\n", line, message.c_str());
  std::_Exit(1);
}

}  // namespace profd::vm
