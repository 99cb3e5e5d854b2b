#include "collector/proc/cgroup.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

namespace profd {
namespace {

constexpr size_t kIdDigits = 64;
constexpr size_t kShortIdDigits = 12;

std::vector<std::string> InnermostFirst(const std::string& path) {
  std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
  std::ranges::reverse(names);
  return names;
}

bool IsUnit(const std::string& name) {
  return name.ends_with(".service") || name.ends_with(".scope");
}

}  // namespace

Cgroup Cgroup::Of(const ProcDir& process) { return Parse(process.Read("cgroup")); }

Cgroup Cgroup::Parse(std::string_view text) {
  Cgroup cgroup;
  for (const absl::string_view line : absl::StrSplit(ToAbsl(text), '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool is_unified = fields[1].empty();
    if ((is_unified || fields[1] == "name=systemd") && fields[2].size() > cgroup.path.size()) {
      cgroup.path = fields[2];
    }
  }
  return cgroup;
}

std::string Cgroup::Unit() const {
  for (const std::string& name : InnermostFirst(path)) {
    if (IsUnit(name)) return name;
  }
  return "";
}

std::string Cgroup::Container() const {
  for (std::string name : InnermostFirst(path)) {
    if (IsUnit(name)) name.erase(name.rfind('.'));
    const std::string id = name.substr(name.find_last_of("-:") + 1);
    if (id.size() == kIdDigits && std::ranges::all_of(id, absl::ascii_isxdigit)) {
      return id.substr(0, kShortIdDigits);
    }
    for (const std::string_view prefix : {"lxc.payload.", "machine-", "systemd-nspawn@"}) {
      if (name.starts_with(prefix)) return name.substr(prefix.size());
    }
  }
  return "";
}

bool Cgroup::IsWithin(std::string_view ancestor) const {
  while (ancestor.ends_with('/')) ancestor.remove_suffix(1);
  return (path + "/").starts_with(std::string(ancestor) + "/") && !path.empty();
}

bool Cgroup::IsInUnit(std::string_view name) const {
  return std::ranges::any_of(InnermostFirst(path), [&](const std::string& it) {
    return it == name || it == std::string(name) + ".service";
  });
}

}  // namespace profd
