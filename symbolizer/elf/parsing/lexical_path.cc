#include "symbolizer/elf/parsing/lexical_path.h"

#include <vector>

namespace profd {

std::string JoinLexically(std::string_view directory, std::string_view path) {
  if (path.starts_with('/')) directory = "/";
  const bool is_absolute = directory.starts_with('/');
  std::vector<std::string_view> parts;
  for (std::string_view rest : {directory, path}) {
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
      if (part == ".." && !parts.empty() && parts.back() != "..") {
        parts.pop_back();
      } else if (!part.empty() && part != "." && (part != ".." || !is_absolute)) {
        parts.push_back(part);
      }
    }
  }
  std::string joined;
  for (const std::string_view part : parts) {
    if (is_absolute || !joined.empty()) joined += '/';
    joined += part;
  }
  return joined.empty() && is_absolute ? "/" : joined;
}

}  // namespace profd
