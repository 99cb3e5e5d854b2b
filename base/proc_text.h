#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/file.h"

namespace profd {

// The value after "`key`:" in the text of a /proc/PID/status. Empty if there is none.
inline std::string StatusField(std::string_view status, const std::string& key) {
  const size_t line = status.find("\n" + key + ":\t");
  if (line == std::string_view::npos) return "";
  status.remove_prefix(line + key.size() + 3);
  return std::string(status.substr(0, status.find('\n')));
}

// The first number of that value, or 0.
inline uint64_t StatusNumber(std::string_view status, const std::string& key, int base = 10) {
  return std::strtoull(StatusField(status, key).c_str(), nullptr, base);
}

// A setting in /proc/sys/kernel. Empty if this kernel lacks it.
inline std::optional<int> KernelSetting(const std::string& name) {
  const absl::StatusOr<std::string> text = ReadFile("/proc/sys/kernel/" + name);
  return text.ok() ? std::optional<int>(std::strtol(text->c_str(), nullptr, 10)) : std::nullopt;
}

// 0 if Yama does not restrict ptrace.
inline int YamaScope() { return KernelSetting("yama/ptrace_scope").value_or(0); }

}  // namespace profd
