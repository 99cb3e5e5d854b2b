#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace profd::vm {

// A word, or a list in parentheses.
struct Node {
  int line = 0;
  std::string word;
  std::vector<Node> items;

  std::optional<int64_t> AsNumber() const;
};

// The top-level nodes of a program. A `;` starts a comment.
std::vector<Node> Parse(std::string_view source);

// Ends the process with a message about the program.
[[noreturn]] void Fail(int line, const std::string& message);

}  // namespace profd::vm
