#pragma once

#include <string>
#include <string_view>

namespace profd {

// The value after "`key`:" in the text of a /proc/PID/status. Empty if there is none.
inline std::string StatusField(std::string_view status, const std::string& key) {
  const size_t line = status.find("\n" + key + ":\t");
  if (line == std::string_view::npos) return "";
  status.remove_prefix(line + key.size() + 3);
  return std::string(status.substr(0, status.find('\n')));
}

}  // namespace profd
